#include "jobs/ledger/retention.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/archive_files.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/delivery.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/written_ids.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

/*
 * A file for each host, named as its day files are: what ended before this time has been removed.
 */
#define EXPIRED "state/expired"

enum { DATE_FOLDERS = 3 };

static int64_t local_keep_ns(const struct record_config *config)
{
    return config->central != NULL ? config->keep_local_ns : config->keep_archives_ns;
}

static bool prune_if_due(void *context, const struct ledger_line *line)
{
    struct sweep *sweep = context;
    json_t *record = ledger_line_parse(line);
    const char *archive = archive_of(record);
    int64_t end_ns = ledger_record_time(record, "end");
    bool done = sweep_has_outlived(sweep, end_ns, local_keep_ns(sweep->config));
    if (done && archive != NULL)
        done = (sweep_has_outlived(sweep, end_ns, sweep->config->keep_archives_ns) ||
                archive_confirm(sweep, archive)) &&
               archive_remove(sweep, &sweep->spool, archive, NULL);
    json_decref(record);
    return done;
}

void retention_prune(struct sweep *sweep, const char *day_file, int64_t size,
                     struct delivery_offsets *offsets)
{
    if (local_keep_ns(sweep->config) != KEEP_FOR_EVER && offsets->pruned < size) {
        int status =
            day_file_read(&sweep->spool, day_file, &offsets->pruned, size, prune_if_due, sweep);
        sweep_check(sweep, status, "read", &sweep->spool, day_file);
    }
}

struct eviction {
    struct sweep *sweep;
    struct disk_space *lack;
    int64_t archived; /* the offset */
    bool can_confirm;
};

bool retention_lacks_room(struct disk_space lack)
{
    return lack.bytes > 0 || lack.files > 0;
}

/* One that cannot be removed is named, and must not keep the others on the disk. */
static void evict(struct eviction *eviction, const json_t *record, bool was_delivered)
{
    struct sweep *sweep = eviction->sweep;
    const char *archive = archive_of(record);
    bool has_copy = !sweep_has_outlived(sweep, ledger_record_time(record, "end"),
                                        sweep->config->keep_archives_ns) &&
                    (eviction->can_confirm ? archive_confirm(sweep, archive) : was_delivered);
    struct disk_space freed = {0};
    archive_remove(sweep, &sweep->spool, archive, &freed);
    eviction->lack->bytes -= freed.bytes;
    eviction->lack->files -= freed.files;
    sweep->removals.count += freed.files > 0;
    sweep->removals.only_copies += freed.files > 0 && !has_copy;
}

static bool evict_if_needed(void *context, const struct ledger_line *line)
{
    struct eviction *eviction = context;
    json_t *record = ledger_line_is_step(line) ? NULL : ledger_line_parse(line);
    const char *archive = archive_of(record);
    bool goes_on = archive == NULL || retention_lacks_room(*eviction->lack);
    if (archive != NULL && goes_on)
        evict(eviction, record, line->end <= eviction->archived);
    json_decref(record);
    return goes_on;
}

void retention_make_room(struct sweep *sweep, const char *day_file, int64_t size,
                         struct delivery_offsets *offsets, struct disk_space *lack)
{
    struct eviction eviction = {sweep, lack, offsets->archived,
                                sweep->central.fd >= 0 &&
                                    central_has_unpacked(sweep, ledger_day_of_path(day_file))};
    int status =
        day_file_read(&sweep->spool, day_file, &offsets->pruned, size, evict_if_needed, &eviction);
    sweep_check(sweep, status, "read", &sweep->spool, day_file);
}

bool retention_drop_day_file(struct sweep *sweep, const char *day_file, int64_t size)
{
    const struct directory *spool = &sweep->spool;
    if (!deliver_again(sweep, day_file, size))
        return false;
    int lock = directory_lock(spool, DAY_FILES_LOCK, DAY_FILES_LOCK_TIMEOUT_NS);
    if (!sweep_check(sweep, lock, "lock", spool, DAY_FILES_LOCK))
        return false;
    bool dropped =
        directory_size(spool, day_file) == size &&
        sweep_check(sweep, written_ids_keep(spool, day_file), "keep the ids of", spool, day_file) &&
        sweep_check(sweep, delivery_offsets_remove(spool, day_file), "remove the receipt of", spool,
                    day_file) &&
        sweep_check(sweep, unlinkat(spool->fd, day_file, 0) == 0 ? 0 : -errno, "remove", spool,
                    day_file);
    /* The recorder makes folders for archives without the lock, but only under recent days. */
    char *yesterday = ledger_day_folder(NULL, ledger_day_of(sweep->now_ns) - 1);
    if (dropped && strcmp(day_file, yesterday) < 0) {
        day_index_drop(spool, day_file);
        directory_remove_empty(spool, day_file, DATE_FOLDERS);
    }
    free(yesterday);
    close(lock);
    return dropped;
}

static void write_time(struct sweep *sweep, const char *path, int64_t time_ns)
{
    struct text content = {0};
    text_append_format(&content, "%" PRId64 "\n", time_ns);
    sweep_check(sweep, directory_replace(&sweep->spool, path, &content), "write", &sweep->spool,
                path);
    text_free(&content);
}

static int64_t read_time(const struct sweep *sweep, const char *path)
{
    struct text content = {0};
    file_read_at(sweep->spool.fd, path, 32, &content);
    const char *at = text_string(&content);
    uint64_t time_ns = 0;
    bool valid = scan_number(&at, &time_ns) && time_ns <= INT64_MAX;
    text_free(&content);
    return valid ? (int64_t)time_ns : 0;
}

void retention_adopt(struct sweep *sweep, const char *day_file)
{
    char *path = alloc_format(EXPIRED "%s", strrchr(day_file, '/'));
    path[plain_name_length(path)] = '\0';
    /* Under a shorter keep_archives, what is delivered now would have been held back. */
    int64_t keep_ns = sweep->config->keep_archives_ns;
    if (directory_size(&sweep->spool, path) < 0 ||
        read_time(sweep, path) > MAX(sweep->now_ns - keep_ns, 0))
        write_time(sweep, path, 0);
    free(path);
}

struct expiry {
    struct sweep *sweep;
    int64_t from_ns;
    int64_t until_ns;
    bool failed;
};

static bool expire_if_due(void *context, const struct ledger_line *line)
{
    struct expiry *expiry = context;
    json_t *record = ledger_line_is_step(line) ? NULL : ledger_line_parse(line);
    int64_t end_ns = ledger_record_time(record, "end");
    if (end_ns >= expiry->from_ns && end_ns <= expiry->until_ns && archive_of(record) != NULL)
        expiry->failed =
            !archive_remove(expiry->sweep, &expiry->sweep->central, archive_of(record), NULL);
    json_decref(record);
    return !expiry->failed;
}

static int32_t first_central_day(struct sweep *sweep, int32_t otherwise)
{
    int32_t *days = NULL;
    int count = ledger_days(sweep->central.root, &days);
    int32_t first = count > 0 ? days[0] : otherwise;
    free(days);
    return sweep_check(sweep, count, "read", &sweep->central, "") ? first : -1;
}

/* A day that cannot be read is not passed over, but tried again. */
static void expire_day(struct expiry *expiry, int32_t day, const char *name)
{
    struct sweep *sweep = expiry->sweep;
    char *day_file = ledger_day_path(NULL, day, name);
    struct name_list forms = {0};
    find_forms(sweep->central.fd, day_file, &forms);
    expiry->failed = forms.count == 0 && !central_has_unpacked(sweep, day);
    for (size_t i = 0; i < forms.count && !expiry->failed; i++) {
        int status = day_file_read(&sweep->central, forms.names[i], &(int64_t){0}, INT64_MAX,
                                   expire_if_due, expiry);
        if (!sweep_check(sweep, status, "read", &sweep->central, forms.names[i]))
            expiry->failed = true;
    }
    sweep_progress(sweep);
    name_list_free(&forms);
    free(day_file);
}

static void expire_host(struct sweep *sweep, const char *path)
{
    struct expiry expiry = {sweep, read_time(sweep, path),
                            sweep->now_ns - sweep->config->keep_archives_ns};
    int32_t last_day = ledger_day_of(expiry.until_ns);
    int32_t day =
        expiry.from_ns > 0 ? ledger_day_of(expiry.from_ns) : first_central_day(sweep, last_day);
    for (expiry.failed = day < 0; day <= last_day && !expiry.failed; day++)
        expire_day(&expiry, day, strrchr(path, '/') + 1);
    if (!expiry.failed && expiry.until_ns > expiry.from_ns)
        write_time(sweep, path, expiry.until_ns);
}

void retention_expire_central(struct sweep *sweep)
{
    if (sweep->config->keep_archives_ns >= sweep->now_ns)
        return;
    struct name_list paths = {0};
    sweep_check(sweep, directory_list(&sweep->spool, EXPIRED, "", LEDGER_SUFFIX, &paths), "read",
                &sweep->spool, EXPIRED);
    for (size_t i = 0; i < paths.count; i++)
        expire_host(sweep, paths.names[i]);
    name_list_free(&paths);
}
