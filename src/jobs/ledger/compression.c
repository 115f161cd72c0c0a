#include "jobs/ledger/compression.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/ledger/archive_files.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/xz_writer.h"
#include "jobs/model/json.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Nice 10 gets a tenth of a busy CPU. Records wait for their archives, so at nice 19 a full node
 * would deliver them late. The I/O priority follows from it.
 */
enum { NICENESS = 10 };

struct task {
    const struct sweep *sweep;
    int from_fd;
    int to_fd;
    int status;
};

static void note_progress(const void *sweep)
{
    sweep_progress(sweep);
}

static void run_task(struct task *task)
{
    task->status = xz_write(task->from_fd, task->to_fd, note_progress, task->sweep);
}

/* A thread has a priority of its own, and the sweep could not raise its own again. */
static void *run_at_low_priority(void *task)
{
    id_t thread = (id_t)syscall(SYS_gettid);
    if (getpriority(PRIO_PROCESS, thread) < NICENESS)
        setpriority(PRIO_PROCESS, thread, NICENESS);
    run_task(task);
    return NULL;
}

static int write_copy(const struct sweep *sweep, const char *path, const char *copy)
{
    const struct directory *spool = &sweep->spool;
    struct task task = {sweep, archive_file_open(spool, path)};
    if (task.from_fd < 0)
        return task.from_fd;
    char *draft = directory_temporary_name(copy);
    task.status = task.to_fd = directory_create(spool, draft, O_WRONLY | O_TRUNC);
    if (task.to_fd >= 0) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_at_low_priority, &task) == 0)
            pthread_join(thread, NULL);
        else
            run_task(&task);
        task.status = directory_commit(spool, copy, task.to_fd, task.status);
    }
    free(draft);
    close(task.from_fd);
    return task.status;
}

static bool compress_file(struct sweep *sweep, const char *path)
{
    char *copy = alloc_format("%s" ARCHIVE_COMPRESSED, path);
    int status = write_copy(sweep, path, copy);
    free(copy);
    if (status == 0 && unlinkat(sweep->spool.fd, path, 0) != 0)
        status = -errno;
    /* A full disk is reported by the part of the sweep that makes room. */
    return status != -ENOSPC && sweep_check(sweep, status, "compress", &sweep->spool, path);
}

/* Negative unless the file is a volume that is not compressed. */
static int64_t plain_volume(const char *archive, const char *path)
{
    const char *rest = path + strlen(archive);
    uint32_t volume = 0;
    bool is_volume = scan_literal(&rest, ".") && scan_number32(&rest, &volume) && *rest == '\0';
    return is_volume ? (int64_t)volume : -1;
}

struct day_run {
    struct sweep *sweep;
    int64_t done; /* the offset */
    bool has_failed;
};

/* The index is a few hundred bytes for each hour, and stays as it is. */
static bool compress_archive(struct sweep *sweep, const char *archive)
{
    struct name_list files = {0};
    bool done = archive_list_files(sweep, &sweep->spool, archive, &files);
    for (size_t i = 0; i < files.count; i++) {
        if (plain_volume(archive, files.names[i]) >= 0 || scan_ends_with(files.names[i], ".meta"))
            done = compress_file(sweep, files.names[i]) && done;
    }
    name_list_free(&files);
    return done;
}

static bool compress_archive_of(void *context, const struct ledger_line *line)
{
    struct day_run *run = context;
    json_t *record = ledger_line_is_step(line) ? NULL : ledger_line_parse(line);
    const char *archive = archive_of(record);
    if (archive != NULL &&
        !sweep_has_outlived(run->sweep, ledger_record_time(record, "end"),
                            run->sweep->config->keep_archives_ns) &&
        !compress_archive(run->sweep, archive))
        run->has_failed = true;
    json_decref(record);
    if (!run->has_failed)
        run->done = line->end;
    return true;
}

void compress_ended(struct sweep *sweep, const char *day_file, int64_t size,
                    struct delivery_offsets *offsets)
{
    if (offsets->compressed >= size)
        return;
    int64_t offset = offsets->compressed;
    struct day_run run = {sweep, offset};
    int status = day_file_read(&sweep->spool, day_file, &offset, size, compress_archive_of, &run);
    sweep_check(sweep, status, "read", &sweep->spool, day_file);
    offsets->compressed = run.has_failed ? run.done : offset;
}

/* After a crash the recorder may go back to the volume before the last, but never further. */
static void compress_full_volumes(struct sweep *sweep, const char *archive)
{
    struct name_list files = {0};
    archive_list_files(sweep, &sweep->spool, archive, &files);
    int64_t last = -1;
    for (size_t i = 0; i < files.count; i++) {
        int64_t volume = plain_volume(archive, files.names[i]);
        last = volume > last ? volume : last;
    }
    for (size_t i = 0; i < files.count; i++) {
        int64_t volume = plain_volume(archive, files.names[i]);
        if (volume >= 0 && volume < last - 1)
            compress_file(sweep, files.names[i]);
    }
    name_list_free(&files);
}

struct running {
    char *host;
    struct name_list archives;
};

/* The checkpoint's first line has the host, and the others each a job or a step. */
static bool note_running_job(void *context, const struct ledger_line *line)
{
    struct running *running = context;
    json_t *run = ledger_line_parse(line);
    const char *id = member_text(run, "id");
    int64_t start_ns = member_integer(run, "start_ns");
    if (running->host == NULL && member_text(run, "host") != NULL) {
        running->host = alloc_string(member_text(run, "host"));
    } else if (running->host != NULL && id != NULL && start_ns >= 0 &&
               !json_is_true(json_object_get(run, "is_step"))) {
        char *archive = ledger_archive(id, running->host, start_ns);
        name_list_add(&running->archives, archive, SIZE_MAX);
        free(archive);
    }
    json_decref(run);
    return true;
}

static void compress_jobs_of(struct sweep *sweep, const char *checkpoint)
{
    struct running running = {0};
    day_file_read(&sweep->spool, checkpoint, &(int64_t){0}, INT64_MAX, note_running_job, &running);
    for (size_t i = 0; i < running.archives.count; i++)
        compress_full_volumes(sweep, running.archives.names[i]);
    name_list_free(&running.archives);
    free(running.host);
}

void compress_running(struct sweep *sweep)
{
    struct name_list checkpoints = {0};
    name_list_add(&checkpoints, DAEMON_CHECKPOINT, SIZE_MAX);
    directory_list(&sweep->spool, RECORDER_STATE, REPLAY_CHECKPOINT, ".jsonl", &checkpoints);
    for (size_t i = 0; i < checkpoints.count; i++)
        compress_jobs_of(sweep, checkpoints.names[i]);
    name_list_free(&checkpoints);
}
