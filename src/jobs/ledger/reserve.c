#include "jobs/ledger/reserve.h"

#include "jobs/command.h"
#include "jobs/ledger/book.h"
#include "jobs/ledger/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RESERVE "state/recorder/waiting.jsonl"

/* The reserve must not be what fills a small disk. */
enum { PART_OF_FREE_SPACE = 16 };

struct reading {
    const struct shelf *spool;
    void (*take)(void *context, const json_t *record);
    void *context;
    size_t number;
};

static bool read_line(void *context, const struct line *line)
{
    struct reading *reading = context;
    json_t *record = line_record(line);
    reading->number++;
    if (json_is_string(json_object_get(record, "record_id")) &&
        ledger_record_time(record, "start") >= 0 && ledger_record_time(record, "end") >= 0)
        reading->take(reading->context, record);
    else
        command_message("%s/" RESERVE ":%zu is damaged, and is passed over", reading->spool->root,
                        reading->number);
    json_decref(record);
    return true;
}

/* The blocks lie beyond the end of the file, so that it holds nothing but its lines. */
static void set_aside(struct reserve *reserve, int flags)
{
    int fd = shelf_create(reserve->spool, RESERVE, O_WRONLY | flags);
    if (fd < 0)
        return;
    struct statvfs disk = {0};
    fstatvfs(fd, &disk);
    off_t bytes = (off_t)MIN(disk.f_bavail * disk.f_frsize / PART_OF_FREE_SPACE, RESERVE_BYTES);
    reserve->is_full_size =
        fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, bytes) == 0 && bytes == RESERVE_BYTES;
    reserve->is_used = lseek(fd, 0, SEEK_END) != 0;
    close(fd);
}

void reserve_open(struct reserve *reserve, const struct shelf *spool,
                  void (*take)(void *context, const json_t *record), void *context)
{
    int64_t offset = 0;
    int status = book_read(spool, RESERVE, &offset, INT64_MAX, read_line,
                           &(struct reading){spool, take, context, 0});
    if (status < 0 && status != -ENOENT) {
        command_message("cannot read %s/" RESERVE ": %s", spool->root, strerror(-status));
        return;
    }
    *reserve = (struct reserve){.spool = spool};
    set_aside(reserve, 0);
}

void reserve_add(struct reserve *reserve, const struct text *lines)
{
    int fd = reserve->spool != NULL ? book_open(reserve->spool, RESERVE) : -1;
    if (fd < 0)
        return;
    reserve->is_used = true;
    book_finish(reserve->spool, RESERVE, fd, lines);
}

void reserve_renew(struct reserve *reserve)
{
    if (reserve->spool != NULL && (reserve->is_used || !reserve->is_full_size))
        set_aside(reserve, reserve->is_used ? O_TRUNC : 0);
}
