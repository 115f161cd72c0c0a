#include "jobs/ledger/delivery.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "jobs/ledger/archive_files.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/lost_spool.h"
#include "jobs/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t sweep_timeout_ns(const struct record_config *config)
{
    return MAX(10 * SECOND, 2 * MIN(config->sweep_ns, 5 * MINUTE));
}

void sweep_progress(const struct sweep *sweep)
{
    alarm((unsigned)(sweep_timeout_ns(sweep->config) / SECOND));
}

/* Keeps the first error, and frees any other. */
static void sweep_fail(struct sweep *sweep, char *error)
{
    if (sweep->error == NULL)
        sweep->error = error;
    else
        free(error);
}

bool sweep_check(struct sweep *sweep, int64_t status, const char *verb,
                 const struct directory *directory, const char *path)
{
    sweep_progress(sweep);
    if (status < 0)
        sweep_fail(sweep,
                   alloc_format("cannot %s %s%s%s: %s", verb, directory->root,
                                path[0] != '\0' ? "/" : "", path, decompress_error((int)status)));
    return status >= 0;
}

bool sweep_has_outlived(const struct sweep *sweep, int64_t end_ns, int64_t keep_ns)
{
    return keep_ns != KEEP_FOR_EVER && (keep_ns == 0 || sweep->now_ns - end_ns >= keep_ns);
}

/* The first delivery leaves this empty file in the central folder. */
#define SIGN ".linux_cgroups"
/* The path of the central folder in which this node has seen it. */
#define SEEN "state/central"

/* The deepest mount point in the table that the path lies under. The caller frees it. */
static char *mount_point_in(const char *table, const char *path)
{
    char *deepest = alloc_string("");
    FILE *stream = setmntent(table, "re");
    if (stream == NULL)
        return deepest;
    for (const struct mntent *entry = NULL; (entry = getmntent(stream)) != NULL;) {
        size_t length = strlen(entry->mnt_dir);
        while (length > 0 && entry->mnt_dir[length - 1] == '/')
            length--;
        if (length > strlen(deepest) && strncmp(path, entry->mnt_dir, length) == 0 &&
            (path[length] == '/' || path[length] == '\0')) {
            free(deepest);
            deepest = alloc_format("%.*s", (int)length, path);
        }
    }
    endmntent(stream);
    return deepest;
}

static bool is_mounted_as_planned(struct sweep *sweep)
{
    char *path = realpath(sweep->central.root, NULL);
    if (path == NULL)
        return sweep_check(sweep, -errno, "open", &sweep->central, "");
    char *planned = mount_point_in("/etc/fstab", path);
    char *actual = mount_point_in("/proc/self/mounts", path);
    bool mounted = strlen(actual) >= strlen(planned);
    if (!mounted)
        sweep_fail(sweep, alloc_format("%s is in /etc/fstab, but is not mounted", planned));
    free(actual);
    free(planned);
    free(path);
    return mounted;
}

static bool was_seen(const struct sweep *sweep)
{
    struct text path = {0};
    file_read_at(sweep->spool.fd, SEEN, PATH_MAX, &path);
    bool seen = strcmp(text_string(&path), sweep->central.root) == 0;
    text_free(&path);
    return seen;
}

static bool leave_sign(struct sweep *sweep)
{
    if (was_seen(sweep)) {
        sweep_fail(sweep, alloc_format("%s has lost its file " SIGN ", so it is taken to be "
                                       "unmounted; if it is not, make that file again",
                                       sweep->central.root));
        return false;
    }
    if (!is_mounted_as_planned(sweep))
        return false;
    int fd = directory_create(&sweep->central, SIGN, O_RDONLY);
    if (fd >= 0)
        close(fd);
    return sweep_check(sweep, fd < 0 ? fd : directory_sync_name(&sweep->central, SIGN), "write in",
                       &sweep->central, "");
}

static bool find_sign(struct sweep *sweep)
{
    if (directory_size(&sweep->central, SIGN) == -ENOENT && !leave_sign(sweep))
        return false;
    struct stat sign;
    if (fstatat(sweep->central.fd, SIGN, &sign, 0) != 0)
        return sweep_check(sweep, -errno, "read", &sweep->central, "");
    sweep->mount = sign.st_ino;
    if (!was_seen(sweep)) {
        struct text path = {0};
        text_append(&path, sweep->central.root);
        sweep_check(sweep, directory_replace(&sweep->spool, SEEN, &path), "write", &sweep->spool,
                    SEEN);
        text_free(&path);
    }
    return true;
}

void central_open(struct sweep *sweep)
{
    int status = directory_open(&sweep->central, sweep->config->central, sweep->config);
    if (sweep_check(sweep, status, "open", &sweep->central, "") && !find_sign(sweep))
        directory_close(&sweep->central);
}

bool central_has_unpacked(struct sweep *sweep, int32_t day)
{
    char *packed = ledger_packed_day(sweep->central.root, day);
    bool is_unpacked = packed == NULL;
    if (!is_unpacked)
        sweep_fail(sweep, alloc_format("cannot read %s: " LEDGER_PACKED_DAY, packed));
    free(packed);
    return is_unpacked;
}

struct archive_run {
    struct sweep *sweep;
    int64_t done; /* the offset */
    size_t delivered;
    size_t failures;
    size_t outlived;
};

/* One archive that cannot be copied holds up no other; many mean that none can. */
enum { MAX_FAILURES = 20 };

static bool deliver_archive_of(void *context, const struct ledger_line *line)
{
    struct archive_run *run = context;
    json_t *record = ledger_line_is_step(line) ? NULL : ledger_line_parse(line);
    if (archive_of(record) != NULL) {
        if (sweep_has_outlived(run->sweep, ledger_record_time(record, "end"),
                               run->sweep->config->keep_archives_ns))
            run->outlived++;
        else if (archive_deliver(run->sweep, archive_of(record)))
            run->delivered++;
        else
            run->failures++;
    }
    json_decref(record);
    if (run->failures == 0)
        run->done = line->end;
    return run->failures < MAX_FAILURES;
}

/* One sync serves for all the files and folders, however many jobs have ended. */
void deliver_archives(struct sweep *sweep, const char *day_file, int64_t size,
                      struct delivery_offsets *offsets)
{
    int64_t offset = offsets->archived;
    struct archive_run run = {sweep, offset};
    sweep_check(sweep,
                day_file_read(&sweep->spool, day_file, &offset, size, deliver_archive_of, &run),
                "read", &sweep->spool, day_file);
    if (run.delivered == 0 ||
        sweep_check(sweep, directory_sync_all(&sweep->central), "sync", &sweep->central, ""))
        offsets->archived = run.failures > 0 ? run.done : offset;
    if (run.outlived > 0)
        message_print("%s: archives that are already older than keep_archives are not "
                      "delivered: %zu",
                      day_file, run.outlived);
}

struct record_run {
    struct sweep *sweep;
    char *path; /* in the central folder, which is never compressed */
    int fd;     /* of that, or negative while it does not exist */
    struct idset there;
    struct text lacking;
};

static bool gather_if_lacking(void *context, const struct ledger_line *line)
{
    struct record_run *run = context;
    if (!idset_add(&run->there, ledger_line_hash(line)))
        return true;
    /* The gap goes first, so that no crash can leave the start mark without it. */
    char *gap = NULL;
    const struct directory *central = &run->sweep->central;
    sweep_check(run->sweep, lost_spool_make_gap(central, line, &gap), "read", central, "");
    if (gap != NULL &&
        idset_add(&run->there, ledger_line_hash(&(struct ledger_line){gap, strlen(gap)})))
        text_append(&run->lacking, gap);
    free(gap);
    text_append_bytes(&run->lacking, line->text, line->length);
    return true;
}

static bool open_central_file(struct record_run *run)
{
    run->fd = day_file_open(&run->sweep->central, run->path);
    return sweep_check(run->sweep, run->fd, "write", &run->sweep->central, run->path);
}

/* The plain file is opened first, since repairing its end can complete a record. */
static bool read_central_ids(struct record_run *run)
{
    const struct directory *central = &run->sweep->central;
    struct name_list forms = {0};
    find_forms(central->fd, run->path, &forms);
    bool done = true;
    for (size_t i = 0; i < forms.count && done; i++) {
        const char *form = forms.names[i];
        done = (name_is_compressed(form) || open_central_file(run)) &&
               sweep_check(run->sweep, day_file_read_ids(central, form, &(int64_t){0}, &run->there),
                           "read", central, form);
    }
    name_list_free(&forms);
    return done;
}

static bool append_lacking(struct record_run *run, bool is_news, bool is_name_durable)
{
    const struct directory *central = &run->sweep->central;
    is_name_durable = is_name_durable && run->fd >= 0;
    if (run->fd < 0 && run->lacking.length == 0)
        return true;
    if (run->fd < 0 && !open_central_file(run))
        return false;
    /* Before, in case this node never comes back, and after, in case another has made it since. */
    if (run->lacking.length > 0)
        day_index_drop(central, run->path);
    int64_t status = is_name_durable ? day_file_append(run->fd, &run->lacking)
                                     : day_file_finish(central, run->path, run->fd, &run->lacking);
    run->fd = -1;
    /* New lines may be there already, from a sweep that was cut short. */
    int dropped = is_news || run->lacking.length > 0 ? day_index_drop(central, run->path) : 0;
    return sweep_check(run->sweep, status < 0 ? status : dropped, "write", central, run->path);
}

/* The central day file itself says what it has, so no crash can double or lose a line. */
static bool add_lacking(struct sweep *sweep, const char *day_file, int64_t *offset, int64_t size,
                        bool is_news)
{
    struct record_run run = {sweep, plain_name(day_file), -1};
    bool has_delivered_before = *offset > 0;
    bool done =
        read_central_ids(&run) &&
        sweep_check(sweep,
                    day_file_read(&sweep->spool, day_file, offset, size, gather_if_lacking, &run),
                    "read", &sweep->spool, day_file) &&
        append_lacking(&run, is_news, has_delivered_before);
    if (run.fd >= 0)
        close(run.fd);
    idset_free(&run.there);
    text_free(&run.lacking);
    free(run.path);
    return done;
}

void deliver_records(struct sweep *sweep, const char *day_file, int64_t size,
                     struct delivery_offsets *offsets)
{
    int64_t offset = offsets->delivered;
    if (add_lacking(sweep, day_file, &offset, size, true))
        offsets->delivered = offset;
}

bool deliver_again(struct sweep *sweep, const char *day_file, int64_t size)
{
    int64_t offset = 0;
    return add_lacking(sweep, day_file, &offset, size, false) && offset == size;
}
