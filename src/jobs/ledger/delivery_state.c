#include "jobs/ledger/delivery_state.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define OFFSETS_FOLDER "receipts"

struct delivery_offsets delivery_offsets_read(const struct directory *spool, const char *day_file,
                                              const char *central)
{
    struct delivery_offsets empty = {.central = central != NULL ? text_hash(central) : 0};
    char *path = day_file_state_path(OFFSETS_FOLDER, day_file);
    struct text content = {0};
    file_read_at(spool->fd, path, 256, &content);
    free(path);

    uint64_t numbers[5] = {0};
    int64_t size = directory_size(spool, day_file);
    const char *at = text_string(&content);
    bool valid = size >= 0 && scan_literal(&at, "1");
    for (size_t i = 0; i < COUNT_OF(numbers) && valid; i++) {
        valid = scan_literal(&at, " ") && scan_number(&at, &numbers[i]) &&
                (i < 2 || numbers[i] <= (uint64_t)size);
    }
    valid = valid && scan_literal(&at, "\n") && numbers[0] == empty.central;
    /* Version 0.1.0 has no second line. What it has delivered stays as it is. */
    uint64_t compressed = numbers[3];
    valid = valid && (!scan_number(&at, &compressed) || compressed <= (uint64_t)size);
    text_free(&content);
    if (!valid)
        return empty;
    return (struct delivery_offsets){numbers[0],          numbers[1],          (int64_t)numbers[2],
                                     (int64_t)numbers[3], (int64_t)numbers[4], (int64_t)compressed};
}

int delivery_offsets_write(const struct directory *spool, const char *day_file,
                           const struct delivery_offsets *offsets)
{
    char *path = day_file_state_path(OFFSETS_FOLDER, day_file);
    struct text content = {0};
    text_append_format(&content, "1 %" PRIu64 " %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
                       offsets->central, offsets->mount, offsets->delivered, offsets->archived,
                       offsets->pruned);
    text_append_format(&content, "%" PRId64 "\n", offsets->compressed);
    /* One that is lost in a power cut only has the work done again. */
    struct directory unsynced = *spool;
    unsynced.syncs_later = true;
    int status = directory_replace(&unsynced, path, &content);
    text_free(&content);
    free(path);
    return status;
}

int delivery_offsets_remove(const struct directory *spool, const char *day_file)
{
    char *path = day_file_state_path(OFFSETS_FOLDER, day_file);
    int status = unlinkat(spool->fd, path, 0) == 0 ? directory_sync_name(spool, path) : -errno;
    free(path);
    return status == -ENOENT ? 0 : status;
}

#define STATUS_FILE "state/sweep"

enum { STATUS_BYTES = 1024 };

void removals_describe(struct text *text, const struct removals *removals, const char *spool)
{
    text_append_format(text,
                       "the disk of %s ran low, so the oldest archives were removed: %" PRId64
                       " in all, %" PRId64 " with no other copy. Their records are kept",
                       spool, removals->count, removals->only_copies);
}

static void scan_three(const char **at, int64_t *first, int64_t *second, int64_t *third)
{
    int64_t *const numbers[] = {first, second, third};
    uint64_t number = 0;
    for (size_t i = 0; i < COUNT_OF(numbers) && scan_number(at, &number); i++) {
        *numbers[i] = (int64_t)MIN(number, INT64_MAX / 2);
        scan_literal(at, " ");
    }
}

struct delivery_status delivery_status_read(const struct directory *spool)
{
    struct delivery_status delivery = {0};
    struct text content = {0};
    file_read_at(spool->fd, STATUS_FILE, STATUS_BYTES, &content);
    const char *at = text_string(&content);
    scan_three(&at, &delivery.began_ns, &delivery.ended_ns, &delivery.succeeded_ns);
    snprintf(delivery.error, sizeof delivery.error, "%.*s", (int)strcspn(at, "\n"), at);
    at = scan_next_line(at);
    struct removals *removals = &delivery.removals;
    scan_three(&at, &removals->last_ns, &removals->count, &removals->only_copies);
    text_free(&content);
    return delivery;
}

void delivery_status_write(const struct directory *spool, const struct delivery_status *delivery)
{
    int fd = directory_create(spool, STATUS_FILE, O_WRONLY);
    if (fd < 0)
        return;
    struct text content = {0};
    text_append_format(&content, "%019" PRId64 " %019" PRId64 " %019" PRId64 " %s",
                       delivery->began_ns, delivery->ended_ns, delivery->succeeded_ns,
                       delivery->error);
    text_append_format(&content, "\n%" PRId64 " %" PRId64 " %" PRId64, delivery->removals.last_ns,
                       delivery->removals.count, delivery->removals.only_copies);
    while (content.length < STATUS_BYTES)
        text_append(&content, "\n");
    file_write_all(fd, &content);
    text_free(&content);
    close(fd);
}

struct counting {
    struct backlog *backlog;
    struct delivery_offsets offsets;
};

static bool count_line(void *context, const struct ledger_line *line)
{
    struct counting *counting = context;
    struct backlog *backlog = counting->backlog;
    json_t *record = ledger_line_parse(line);
    bool record_waits = line->end > counting->offsets.delivered;
    bool archive_waits = line->end > MAX(counting->offsets.archived, counting->offsets.pruned) &&
                         json_object_get(record, "archive") != NULL;
    backlog->records += record_waits;
    backlog->archives += archive_waits;
    int64_t end_ns = ledger_record_time(record, "end");
    if ((record_waits || archive_waits) && end_ns >= 0)
        backlog->oldest_end_ns = MIN(backlog->oldest_end_ns, end_ns);
    json_decref(record);
    return true;
}

int backlog_count(const struct directory *spool, const char *central, struct backlog *backlog)
{
    *backlog = (struct backlog){.oldest_end_ns = INT64_MAX};
    struct name_list day_files = {0};
    int status = day_file_list(spool, &day_files);
    for (size_t i = 0; i < day_files.count && status == 0; i++) {
        struct counting counting = {backlog,
                                    delivery_offsets_read(spool, day_files.names[i], central)};
        int64_t offset = MIN(counting.offsets.delivered, counting.offsets.archived);
        status =
            day_file_read(spool, day_files.names[i], &offset, INT64_MAX, count_line, &counting);
        if (status == -ENOENT)
            status = 0;
    }
    name_list_free(&day_files);
    return status;
}
