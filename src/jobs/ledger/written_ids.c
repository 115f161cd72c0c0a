#include "jobs/ledger/written_ids.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/ledger/decompress.h"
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

static bool add_kept_id(void *ids, const struct ledger_line *line)
{
    idset_add(ids, strtoull(line->text, NULL, 16));
    return true;
}

static int read_kept(const struct directory *spool, const char *path, struct idset *ids)
{
    int64_t offset = 0;
    int status = day_file_read(spool, path, &offset, INT64_MAX, add_kept_id, ids);
    return status == -ENOENT ? 0 : status;
}

/* One that cannot be read must not stop the recording, and readers drop copies of a record. */
static void read_compressed(struct written_ids *written, const char *day_file)
{
    struct name_list forms = {0};
    find_forms(written->spool->fd, day_file, &forms);
    for (size_t i = 0; i < forms.count; i++) {
        if (name_is_compressed(forms.names[i]))
            day_file_read_ids(written->spool, forms.names[i], &(int64_t){0}, &written->ids);
    }
    name_list_free(&forms);
}

static int read_day(struct written_ids *written, int32_t day, struct day_read *read)
{
    char *day_file = ledger_file(NULL, day, written->host);
    char *kept = day_file_state_path(KEPT_IDS, day_file);
    int64_t kept_size = MAX(directory_size(written->spool, kept), 0);
    int status = 0;
    /* The day file was dropped or compressed, and any that is there now is a new one. */
    if (kept_size != read->kept_size ||
        MAX(directory_size(written->spool, day_file), 0) < read->offset) {
        status = read_kept(written->spool, kept, &written->ids);
        *read = (struct day_read){.kept_size = status == 0 ? kept_size : -1};
    }
    if (!read->was_read)
        read_compressed(written, day_file);
    if (status == 0)
        status = day_file_read_ids(written->spool, day_file, &read->offset, &written->ids);
    read->was_read = status == 0;
    free(kept);
    free(day_file);
    return status;
}

static void widen(struct written_ids *written, int32_t first_day, int32_t last_day)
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

int written_ids_read(struct written_ids *written, int32_t first_day, int32_t last_day, bool afresh)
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

void written_ids_forget(struct written_ids *written)
{
    idset_free(&written->ids);
    free(written->days);
    *written = (struct written_ids){.spool = written->spool, .host = written->host};
}

int written_ids_keep(const struct directory *spool, const char *day_file)
{
    char *kept = day_file_state_path(KEPT_IDS, day_file);
    kept[plain_name_length(kept)] = '\0';
    struct idset ids = {0};
    int64_t offset = 0;
    int status = day_file_read_ids(spool, day_file, &offset, &ids);
    /* Always longer than before, which is how a writer learns that its day file has gone. */
    struct text lines = {0};
    text_append(&lines, "\n");
    for (size_t i = 0; i < ids.capacity; i++) {
        if (ids.slots[i] != 0)
            text_append_format(&lines, "%016llx\n", (unsigned long long)ids.slots[i]);
    }
    int fd = status < 0 ? status : day_file_open(spool, kept);
    int64_t size = fd < 0 ? fd : day_file_finish(spool, kept, fd, &lines);
    text_free(&lines);
    idset_free(&ids);
    free(kept);
    return size < 0 ? (int)size : 0;
}

void written_ids_expire(const struct directory *spool)
{
    struct name_list paths = {0};
    directory_list(spool, "state/" KEPT_IDS, "", "", &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        if (fstatat(spool->fd, paths.names[i], &status, 0) == 0 &&
            status.st_mtime < (clock_wall() - KEPT_FOR_NS) / SECOND)
            unlinkat(spool->fd, paths.names[i], 0);
    }
    name_list_free(&paths);
}
