#include "tracker/titles.h"

#include "common/clock.h"
#include "common/scan.h"
#include "procfs/process.h"
#include "tracker/agenda.h"

#include <stdlib.h>
#include <unistd.h>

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
    if (!job->is_sluid)
        return;
    job->is_sluid = false;
    if (job->sluid_task != NULL)
        job->sluid_task->job = NULL;
    job->sluid_task = NULL;
    tracker->jobs_awaiting_id--;
    timers_cancel(&tracker->timers, &job->title_timer);
    lifecycle_defer(tracker, job, 0);
}

static void finish_titles(struct worker_task *task, void *context)
{
    struct sluid_task *request = (struct sluid_task *)task;
    struct run *job = context != NULL ? request->job : NULL;
    if (job != NULL) {
        job->sluid_task = NULL;
        if (request->found) {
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
    struct run *job = CONTAINER_OF(timer, struct run, title_timer);
    int64_t now_ns = clock_monotonic();
    /* Counted from the first try, since a long scan may have come between. */
    if (job->title_deadline_ns == 0)
        job->title_deadline_ns = now_ns + SLUID_TIMEOUT_NS;
    if (now_ns >= job->title_deadline_ns) {
        sluid_end_lookup(tracker, job);
        return;
    }
    timers_set(&tracker->timers, timer, now_ns + SLUID_RETRY_NS, try_sluid_lookup);
    if (job->sluid_task != NULL || job->group == NULL)
        return;

    struct sluid_task request = {
        .task = {.run = read_titles, .finish = finish_titles, .queue = SLUID_QUEUE},
        .scheduler = job->scheduler,
        .job = job};
    find_daemons(tracker, job, &request);
    if (request.pid_count == 0)
        return;
    request.root = alloc_string(tracker->config->root);
    job->sluid_task = alloc_zeroed(1, sizeof request);
    *job->sluid_task = request;
    workers_submit(tracker->workers, &job->sluid_task->task);
}

void sluid_start_lookup(struct tracker *tracker, struct run *job)
{
    tracker->jobs_awaiting_id++;
    timers_set(&tracker->timers, &job->title_timer, clock_monotonic(), try_sluid_lookup);
}
