#include "agent/tracker/job_details.h"

#include "agent/procfs/process.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/run.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOOK_FOLDER "/run/linux_cgroups"
#define EPILOG_TIMEOUT_NS (10 * MINUTE)

enum { HOOK_FILE_BYTES = 1 << 20 };

/* Whoever owns the configured root stands in for root, as in the hierarchies. */
static bool is_trusted(const struct tracker *tracker, const struct stat *file)
{
    struct stat root;
    return (file->st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
           (file->st_uid == 0 ||
            (stat(tracker->config->root, &root) == 0 && root.st_uid == file->st_uid));
}

bool job_details_hooks_have_run(const struct tracker *tracker)
{
    char path[PATH_MAX];
    struct stat folder;
    return snprintf(path, sizeof path, "%s" HOOK_FOLDER, tracker->config->root) < PATH_MAX &&
           lstat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && is_trusted(tracker, &folder);
}

static bool contradicts(const struct details *details, enum detail detail, uint32_t known)
{
    return details_has(details, detail) && details_number(details, detail) != known;
}

/* Job ids wrap, and a requeued job's later attempt writes to the same file. */
static bool is_of_this_job(const struct run *job, const struct details *details)
{
    if (job->owner != NULL && job->owner->uid != 0 &&
        contradicts(details, DETAIL_UID, job->owner->uid))
        return false;
    return job->group != NULL || !details_has(&job->details.from_hook, DETAIL_ATTEMPT) ||
           !contradicts(details, DETAIL_ATTEMPT,
                        details_number(&job->details.from_hook, DETAIL_ATTEMPT));
}

/* Returns whether there is such a record, written no earlier than `since_ns`. */
static bool read_hook_file(struct tracker *tracker, struct run *job, const char *suffix,
                           int64_t since_ns)
{
    char path[PATH_MAX];
    struct stat file;
    if (snprintf(path, sizeof path, "%s" HOOK_FOLDER "/%s-%s%s", tracker->config->root,
                 job->scheduler->name, job->id, suffix) >= PATH_MAX ||
        lstat(path, &file) != 0)
        return false;
    if (!S_ISREG(file.st_mode) || !is_trusted(tracker, &file)) {
        TRACE(TRACE_JOBS, "%s: ignored, since it is not a file that only root can write", path);
        return false;
    }
    int64_t written_ns = file.st_mtim.tv_sec * SECOND + file.st_mtim.tv_nsec;
    if (written_ns < since_ns)
        return false;
    if (written_ns + file.st_size == job->details.hook_stamp ||
        !job_details_hooks_have_run(tracker))
        return true;

    struct text content = {0};
    struct details details = {0};
    /* The Epilog may have renamed it just now, which leaves its stamp the same. */
    if (file_read(path, HOOK_FILE_BYTES, &content) < 0) {
        text_free(&content);
        return false;
    }
    job->scheduler->details_from_hook(&(struct environment){text_string(&content), content.length},
                                      &details);
    text_free(&content);
    job->details.hook_stamp = written_ns + file.st_size;
    if (details.known == 0 || !is_of_this_job(job, &details)) {
        TRACE(TRACE_JOBS, "%s: ignored, since it is empty or of another user or attempt", path);
        details_free(&details);
        return true;
    }
    TRACE(TRACE_JOBS, RUN_FORMAT ": details read from %s", RUN_ARGUMENTS(job), path);
    details_free(&job->details.from_hook);
    job->details.from_hook = details;
    if (job->owner == NULL && details_has(&details, DETAIL_UID))
        job->owner = users_find(&tracker->users, details_number(&details, DETAIL_UID));
    return true;
}

void job_details_read_hooks(struct tracker *tracker, struct run *job)
{
    if (job->scheduler->details_from_hook == NULL || job->sluid.is_awaited ||
        (job->life.closed && details_has(&job->details.from_hook, DETAIL_EXIT_CODE)))
        return;
    /* Once a job is closed, a record with no end is that of its next attempt. */
    if (job->life.closed || !read_hook_file(tracker, job, "", 0))
        read_hook_file(tracker, job, ".ended", job->start_ns);
}

void job_details_read_epilogs(struct tracker *tracker)
{
    if (TAILQ_EMPTY(&tracker->ended_jobs.runs) || !job_details_hooks_have_run(tracker))
        return;
    struct run *job = NULL;
    TAILQ_FOREACH_REVERSE (job, &tracker->ended_jobs.runs, runs, life.waiting_link) {
        if (clock_wall() - job->end_ns > EPILOG_TIMEOUT_NS)
            break;
        job_details_read_hooks(tracker, job);
    }
}

const struct details *job_details_source(const struct run *job, enum detail detail)
{
    const struct details *sources[] = {&job->details.from_cgroup, &job->details.from_hook,
                                       &job->details.from_task};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (details_has(sources[i], detail))
            return sources[i];
    }
    return NULL;
}

#define SLUID_QUEUE UINT64_MAX
#define SLUID_TIMEOUT_NS (900 * MILLISECOND)
#define SLUID_RETRY_NS (10 * MILLISECOND)

enum { MAX_DAEMONS = 8, TITLE_BYTES = 256 };

struct sluid_task {
    struct worker_task task;
    char *root;
    const struct scheduler *scheduler;
    uint32_t pids[MAX_DAEMONS];
    size_t pid_count;
    bool found;
    struct batch_id id;
    struct run *job; /* for the main thread alone; null once the job has stopped waiting */
};

static void read_titles(struct worker_task *task)
{
    struct sluid_task *request = (struct sluid_task *)task;
    struct text title = {0};
    for (size_t i = 0; i < request->pid_count && !request->found; i++) {
        /* A user can give any process any title. */
        struct process_status status = {0};
        process_read_status(request->root, request->pids[i], &status);
        int process_fd = status.uid == 0 ? process_open(request->root, request->pids[i]) : -1;
        if (process_fd < 0)
            continue;
        request->found = process_read(process_fd, "cmdline", TITLE_BYTES, &title) == 0 &&
                         request->scheduler->job_id_from_title(text_string(&title), &request->id);
        close(process_fd);
    }
    text_free(&title);
}

void sluid_end_lookup(struct tracker *tracker, struct run *job)
{
    if (!job->sluid.is_awaited)
        return;
    job->sluid.is_awaited = false;
    if (job->sluid.task != NULL)
        job->sluid.task->job = NULL;
    job->sluid.task = NULL;
    tracker->jobs_awaiting_id--;
    timers_cancel(&tracker->timers, &job->sluid.timer);
    lifecycle_defer(tracker, job, 0);
}

static void finish_titles(struct worker_task *task, void *context)
{
    struct sluid_task *request = (struct sluid_task *)task;
    struct run *job = context != NULL ? request->job : NULL;
    if (job != NULL) {
        job->sluid.task = NULL;
        if (request->found) {
            TRACE(TRACE_JOBS, RUN_FORMAT ": its daemon's title gives the id %s", RUN_ARGUMENTS(job),
                  request->id.text);
            free(job->id);
            job->id = alloc_string(request->id.text);
            sluid_end_lookup(context, job);
        }
    }
    free(request->root);
    free(request);
}

static void find_daemons(struct tracker *tracker, struct run *job, struct sluid_task *request)
{
    const struct watch_node *top = &job->group->node;
    for (const struct watch_node *node = top; node != NULL && request->pid_count < MAX_DAEMONS;
         node = watch_next(node, top)) {
        if (group_of(node)->place.role != ROLE_STEP_DAEMON || node->cgroup.present == 0)
            continue;
        const char *pids = reader_read_pids(&tracker->reader, &node->cgroup,
                                            hierarchy_first(node->cgroup.present));
        for (; pids != NULL && request->pid_count < MAX_DAEMONS &&
               scan_number32(&pids, &request->pids[request->pid_count]);
             pids = scan_next_line(pids))
            request->pid_count++;
    }
}

static void try_sluid_lookup(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct run *job = CONTAINER_OF(timer, struct run, sluid.timer);
    int64_t now_ns = clock_monotonic();
    /* Counted from the first try, since a long scan may have come between. */
    if (job->sluid.deadline_ns == 0)
        job->sluid.deadline_ns = now_ns + SLUID_TIMEOUT_NS;
    if (now_ns >= job->sluid.deadline_ns) {
        TRACE(TRACE_JOBS, RUN_FORMAT ": no daemon's title gave its id in time", RUN_ARGUMENTS(job));
        sluid_end_lookup(tracker, job);
        return;
    }
    timers_set(&tracker->timers, timer, now_ns + SLUID_RETRY_NS, try_sluid_lookup);
    if (job->sluid.task != NULL || job->group == NULL)
        return;

    struct sluid_task request = {
        .task = {.run = read_titles, .finish = finish_titles, .queue = SLUID_QUEUE},
        .scheduler = job->scheduler,
        .job = job};
    find_daemons(tracker, job, &request);
    if (request.pid_count == 0)
        return;
    request.root = alloc_string(tracker->config->root);
    job->sluid.task = alloc_zeroed(1, sizeof request);
    *job->sluid.task = request;
    workers_submit(tracker->workers, &job->sluid.task->task);
}

void sluid_start_lookup(struct tracker *tracker, struct run *job)
{
    tracker->jobs_awaiting_id++;
    timers_set(&tracker->timers, &job->sluid.timer, clock_monotonic(), try_sluid_lookup);
}
