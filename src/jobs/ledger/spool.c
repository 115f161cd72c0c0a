#include "jobs/ledger/spool.h"

#include "common/alloc.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/directory.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/written_ids.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/model/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

/*
 * A file whose blocks were set aside while the disk had room. The records that the ledger has no
 * room for wait in it, and so outlive the recorder.
 */

enum { RESERVE_BYTES = 16 << 20 };

/* All zeros is a reserve that is not open, and takes nothing. */
struct reserve {
    const struct directory *spool;
    bool is_used;
    bool is_full_size;
};

#define RESERVE "state/recorder/waiting.jsonl"

/* The reserve must not be what fills a small disk. */
enum { PART_OF_FREE_SPACE = 16 };

struct reading {
    const struct directory *spool;
    void (*take)(void *context, const json_t *record);
    void *context;
    size_t number;
};

static bool read_line(void *context, const struct ledger_line *line)
{
    struct reading *reading = context;
    json_t *record = ledger_line_parse(line);
    reading->number++;
    if (json_is_string(json_object_get(record, "record_id")) &&
        ledger_record_time(record, "start") >= 0 && ledger_record_time(record, "end") >= 0)
        reading->take(reading->context, record);
    else
        message_print("%s/" RESERVE ":%zu is damaged, and is passed over", reading->spool->root,
                      reading->number);
    json_decref(record);
    return true;
}

/* The blocks lie beyond the end of the file, so that it holds nothing but its lines. */
static void set_aside(struct reserve *reserve, int flags)
{
    int fd = directory_create(reserve->spool, RESERVE, O_WRONLY | flags);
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

/* Hands what an earlier process left to `take`. A file that cannot be read is left alone. */
static void reserve_open(struct reserve *reserve, const struct directory *spool,
                         void (*take)(void *context, const json_t *record), void *context)
{
    int64_t offset = 0;
    int status = day_file_read(spool, RESERVE, &offset, INT64_MAX, read_line,
                               &(struct reading){spool, take, context, 0});
    if (status < 0 && status != -ENOENT) {
        message_print("cannot read %s/" RESERVE ": %s", spool->root, strerror(-status));
        return;
    }
    *reserve = (struct reserve){.spool = spool};
    set_aside(reserve, 0);
}

/* Appends and syncs as many of the lines as fit. */
static void reserve_add(struct reserve *reserve, const struct text *lines)
{
    int fd = reserve->spool != NULL ? day_file_open(reserve->spool, RESERVE) : -1;
    if (fd < 0)
        return;
    reserve->is_used = true;
    day_file_finish(reserve->spool, RESERVE, fd, lines);
}

/* For when all its records are in the ledger: empties it, and sets the blocks aside again. */
static void reserve_renew(struct reserve *reserve)
{
    if (reserve->spool != NULL && (reserve->is_used || !reserve->is_full_size))
        set_aside(reserve, reserve->is_used ? O_TRUNC : 0);
}

/* Steps are given up first: their jobs' figures include them. */
enum { QUEUE_BYTES = RESERVE_BYTES, QUEUE_BYTES_FOR_STEPS = QUEUE_BYTES / 4 * 3 };

struct waiting {
    uint64_t hash;
    int32_t start_day;
    int32_t end_day;
    char *line;
    bool is_in_reserve;
};

struct losses {
    int64_t count;
    int64_t first_ns;
    int64_t last_ns;
};

struct spool {
    struct directory directory;
    char *host;
    struct written_ids written;
    uint64_t written_count;
    int32_t today;
    struct waiting *queue;
    size_t queue_count;
    size_t queue_capacity;
    size_t queue_bytes;
    struct idset queued;
    struct reserve reserve;
    struct losses losses;
    char *cluster; /* of a record that was lost */
};

int spool_open(const struct record_config *config, const char *host, struct spool **spool)
{
    struct directory directory = {.fd = AT_FDCWD, .dir_mode = config->dir_mode};
    int status = directory_make_folder(&directory, config->spool);
    if (status == 0)
        status = directory_open(&directory, config->spool, config);
    if (status < 0)
        return status;
    *spool = alloc_zeroed(1, sizeof **spool);
    (*spool)->directory = directory;
    (*spool)->host = alloc_string(host);
    (*spool)->written = (struct written_ids){.spool = &(*spool)->directory, .host = (*spool)->host};
    return 0;
}

void spool_close(struct spool *spool)
{
    if (spool == NULL)
        return;
    for (size_t i = 0; i < spool->queue_count; i++)
        free(spool->queue[i].line);
    free(spool->queue);
    idset_free(&spool->queued);
    written_ids_forget(&spool->written);
    directory_close(&spool->directory);
    free(spool->cluster);
    free(spool->host);
    free(spool);
}

/* A run that was cut off may have been filed under any day from its start on. */
static int read_ids(struct spool *spool, int32_t start_day, int32_t end_day, bool afresh)
{
    int32_t today = ledger_day_of(clock_wall());
    if (today != spool->today)
        written_ids_forget(&spool->written);
    spool->today = today;
    return written_ids_read(&spool->written, MIN(start_day, end_day), MAX(today + 1, end_day),
                            afresh);
}

bool spool_holds(struct spool *spool, const char *record_id, int64_t start_ns)
{
    uint64_t hash = idset_hash(record_id);
    read_ids(spool, ledger_day_of(start_ns), ledger_day_of(start_ns), false);
    return idset_has(&spool->queued, hash) || idset_has(&spool->written.ids, hash);
}

static const char *text_of(const json_t *record, const char *field)
{
    return json_string_value(json_object_get(record, field));
}

static void count_loss(struct spool *spool, const json_t *record, int64_t end_ns)
{
    struct losses *losses = &spool->losses;
    losses->first_ns = losses->count++ == 0 ? end_ns : MIN(losses->first_ns, end_ns);
    losses->last_ns = MAX(losses->last_ns, end_ns);
    if (spool->cluster == NULL && text_of(record, "cluster") != NULL)
        spool->cluster = alloc_string(text_of(record, "cluster"));
}

void spool_add(struct spool *spool, const json_t *record)
{
    const char *id = text_of(record, "record_id");
    int64_t start_ns = ledger_record_time(record, "start");
    int64_t end_ns = ledger_record_time(record, "end");
    if (spool_holds(spool, id, start_ns))
        return;
    bool is_step = json_object_get(record, "step") != NULL;
    if (spool->queue_bytes >= (is_step ? QUEUE_BYTES_FOR_STEPS : QUEUE_BYTES)) {
        /* The recorder may have ended thousands at once, on a disk that has room. */
        if (spool->losses.count > 0 || spool_flush(spool) < 0) {
            count_loss(spool, record, end_ns);
            return;
        }
    }
    struct waiting waiting = {idset_hash(id), ledger_day_of(start_ns), ledger_day_of(end_ns),
                              ledger_line_of(record)};
    spool->queue =
        alloc_room(spool->queue, &spool->queue_capacity, spool->queue_count + 1, sizeof waiting);
    spool->queue[spool->queue_count++] = waiting;
    spool->queue_bytes += strlen(waiting.line);
    idset_add(&spool->queued, waiting.hash);
}

static void dequeue_day(struct spool *spool, int32_t day)
{
    size_t kept = 0;
    idset_free(&spool->queued);
    for (size_t i = 0; i < spool->queue_count; i++) {
        struct waiting waiting = spool->queue[i];
        if (waiting.end_day == day) {
            idset_add(&spool->written.ids, waiting.hash);
            spool->written_count++;
            spool->queue_bytes -= strlen(waiting.line);
            free(waiting.line);
        } else {
            idset_add(&spool->queued, waiting.hash);
            spool->queue[kept++] = waiting;
        }
    }
    spool->queue_count = kept;
}

static int write_day(struct spool *spool, int32_t day)
{
    int32_t start_day = day;
    for (size_t i = 0; i < spool->queue_count; i++)
        start_day = MIN(start_day, spool->queue[i].start_day);

    /* Opened first, since repairing its end can complete a record. */
    char *path = ledger_file(NULL, day, spool->host);
    int fd = day_file_open(&spool->directory, path);
    int status = fd < 0 ? fd : read_ids(spool, start_day, day, true);
    struct text lines = {0};
    for (size_t i = 0; i < spool->queue_count && status == 0; i++) {
        const struct waiting *waiting = &spool->queue[i];
        if (waiting->end_day == day && !idset_has(&spool->written.ids, waiting->hash))
            text_append(&lines, waiting->line);
    }
    /* Before, in case of a crash, and after, in case a sweep has made it meanwhile. */
    day_index_drop(&spool->directory, path);
    int64_t size = fd < 0 ? fd : day_file_finish(&spool->directory, path, fd, &lines);
    if (status == 0)
        status = size < 0 ? (int)size : day_index_drop(&spool->directory, path);
    if (status == 0)
        dequeue_day(spool, day);
    text_free(&lines);
    free(path);
    return status;
}

static void mark_losses(struct spool *spool)
{
    struct losses losses = spool->losses;
    spool->losses = (struct losses){0};
    struct run mark = ledger_mark(spool->cluster, spool->host, "dropped",
                                  (struct period){losses.first_ns, losses.last_ns});
    run_set_number(&mark, FIELD_MARK_COUNT, losses.count);
    json_t *record = ledger_make_record(&mark);
    spool_add(spool, record);
    json_decref(record);
    run_clear(&mark);
}

static int write_queue(struct spool *spool)
{
    int lock = directory_lock(&spool->directory, DAY_FILES_LOCK, DAY_FILES_LOCK_TIMEOUT_NS);
    if (lock < 0)
        return lock;
    int status = 0;
    while (status == 0 && spool->queue_count > 0) {
        status = write_day(spool, spool->queue[0].end_day);
        if (spool->queue_count == 0 && spool->losses.count > 0)
            mark_losses(spool);
    }
    close(lock);
    return status;
}

static void note_all_in_reserve(struct spool *spool)
{
    for (size_t i = 0; i < spool->queue_count; i++)
        spool->queue[i].is_in_reserve = true;
}

static void put_in_reserve(struct spool *spool)
{
    struct text lines = {0};
    for (size_t i = 0; i < spool->queue_count; i++) {
        if (!spool->queue[i].is_in_reserve)
            text_append(&lines, spool->queue[i].line);
    }
    if (lines.length > 0)
        reserve_add(&spool->reserve, &lines);
    /* Even after a failure, since each new try would add the same first lines again. */
    note_all_in_reserve(spool);
    text_free(&lines);
}

int spool_flush(struct spool *spool)
{
    if (spool->queue_count == 0)
        return 0;
    int status = write_queue(spool);
    if (status < 0)
        put_in_reserve(spool);
    else
        reserve_renew(&spool->reserve);
    return status;
}

static void take_from_reserve(void *spool, const json_t *record)
{
    spool_add(spool, record);
}

void spool_use_reserve(struct spool *spool)
{
    reserve_open(&spool->reserve, &spool->directory, take_from_reserve, spool);
    note_all_in_reserve(spool);
}

uint64_t spool_written_count(const struct spool *spool)
{
    return spool->written_count;
}
