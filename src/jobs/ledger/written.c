#include "jobs/ledger/written.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/ledger/layout.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file there has a hash, in hexadecimal, to a line. */
#define KEPT_IDS "ids"
#define KEPT_FOR_NS (400 * DAY)

struct day_read {
    bool was_read;
    int64_t kept_size;
    int64_t offset;
};

static bool add_kept_id(void *ids, const struct line *line)
{
    idset_add(ids, strtoull(line->text, NULL, 16));
    return true;
}

static int read_kept(const struct shelf *spool, const char *path, struct idset *ids)
{
    int64_t offset = 0;
    int status = book_read(spool, path, &offset, INT64_MAX, add_kept_id, ids);
    return status == -ENOENT ? 0 : status;
}

static int read_day(struct written *written, int32_t day, struct day_read *read)
{
    char *book = ledger_file(NULL, day, written->host);
    char *kept = book_state_path(KEPT_IDS, book);
    int64_t kept_size = MAX(shelf_size(written->spool, kept), 0);
    int status = 0;
    /* The book was dropped, and any that is there now is a new one. */
    if (kept_size != read->kept_size || shelf_size(written->spool, book) < read->offset) {
        status = read_kept(written->spool, kept, &written->ids);
        *read = (struct day_read){.kept_size = status == 0 ? kept_size : -1};
    }
    if (status == 0)
        status = book_read_ids(written->spool, book, &read->offset, &written->ids);
    read->was_read = status == 0;
    free(kept);
    free(book);
    return status;
}

static void widen(struct written *written, int32_t first_day, int32_t last_day)
{
    if (written->day_count == 0)
        written->first_day = first_day;
    int32_t first = MIN(first_day, written->first_day);
    int32_t count = MAX(last_day + 1, written->first_day + written->day_count) - first;
    if (count == written->day_count)
        return;
    struct day_read *days = alloc_zeroed((size_t)count, sizeof *days);
    for (int32_t i = 0; i < written->day_count; i++)
        days[written->first_day - first + i] = written->days[i];
    free(written->days);
    written->days = days;
    written->first_day = first;
    written->day_count = count;
}

int written_read(struct written *written, int32_t first_day, int32_t last_day, bool afresh)
{
    widen(written, first_day, last_day);
    int status = 0;
    for (int32_t day = first_day; day <= last_day && status == 0; day++) {
        struct day_read *read = &written->days[day - written->first_day];
        if (afresh || !read->was_read)
            status = read_day(written, day, read);
    }
    return status;
}

void written_forget(struct written *written)
{
    idset_free(&written->ids);
    free(written->days);
    *written = (struct written){.spool = written->spool, .host = written->host};
}

int written_keep(const struct shelf *spool, const char *book)
{
    char *kept = book_state_path(KEPT_IDS, book);
    struct idset ids = {0};
    int64_t offset = 0;
    int status = book_read_ids(spool, book, &offset, &ids);
    /* Always longer than before, which is how a writer learns that its book has gone. */
    struct text lines = {0};
    text_append(&lines, "\n");
    for (size_t i = 0; i < ids.capacity; i++) {
        if (ids.slots[i] != 0)
            text_append_format(&lines, "%016llx\n", (unsigned long long)ids.slots[i]);
    }
    int fd = status < 0 ? status : book_open(spool, kept);
    int64_t size = fd < 0 ? fd : book_finish(spool, kept, fd, &lines);
    text_free(&lines);
    idset_free(&ids);
    free(kept);
    return size < 0 ? (int)size : 0;
}

void written_expire(const struct shelf *spool)
{
    struct name_list paths = {0};
    shelf_list(spool, "state/" KEPT_IDS, "", "", &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        if (fstatat(spool->fd, paths.names[i], &status, 0) == 0 &&
            status.st_mtime < (clock_wall() - KEPT_FOR_NS) / SECOND)
            unlinkat(spool->fd, paths.names[i], 0);
    }
    shelf_free_list(&paths);
}
