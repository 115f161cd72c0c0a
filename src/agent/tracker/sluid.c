#include "agent/tracker/sluid.h"

#include "agent/procfs/process.h"
#include "agent/tracker/reading.h"
#include "common/log.h"
#include "common/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define SLUID_QUEUE UINT64_MAX
#define WAIT_NS (900 * MILLISECOND)
#define EMPTY_WAIT_NS (30 * SECOND)
#define MIN_RETRY_NS (10 * MILLISECOND)
#define MAX_RETRY_NS (5 * SECOND)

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

static void stop_waiting(struct tracker *tracker, struct run *job)
{
    if (!job->sluid.is_awaited)
        return;
    job->sluid.is_awaited = false;
    tracker->jobs_awaiting_id -= job->saw_start ? 0 : 1;
    lifecycle_defer(tracker, job, 0);
}

void sluid_end_lookup(struct tracker *tracker, struct run *job)
{
    if (job->sluid.task != NULL)
        job->sluid.task->job = NULL;
    job->sluid.task = NULL;
    timers_cancel(&tracker->timers, &job->sluid.timer);
    stop_waiting(tracker, job);
}

void sluid_set_number(struct tracker *tracker, struct run *job, uint32_t number)
{
    TRACE(TRACE_JOBS, RUN_FORMAT ": its number is %" PRIu32, RUN_ARGUMENTS(job), number);
    free(job->id);
    job->id = alloc_format("%" PRIu32, number);
    job->sluid.is_unknown = false;
    sluid_end_lookup(tracker, job);
    lifecycle_report_change(tracker, job);
}

static void try_lookup(struct timer *timer, void *context);

static void finish_titles(struct worker_task *task, void *context)
{
    struct tracker *tracker = context;
    struct sluid_task *request = (struct sluid_task *)task;
    struct run *job = tracker != NULL ? request->job : NULL;
    const char *digits = request->id.text;
    if (job != NULL)
        job->sluid.task = NULL;
    if (job != NULL && request->found && scan_number32(&digits, &job->sluid.number)) {
        /* A listed job's id must not change within a request, and no timer runs in one. */
        if (job->life.listed)
            timers_set(&tracker->timers, &job->sluid.timer, clock_monotonic(), try_lookup);
        else
            sluid_set_number(tracker, job, job->sluid.number);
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

static void ask_for_titles(struct tracker *tracker, struct run *job)
{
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

/* On a busy node slurmstepd enters the directory seconds after it has made it. */
static bool is_still_starting(struct tracker *tracker, struct run *job)
{
    if (!job->saw_start || job->group == NULL || run_age_ns(job) > EMPTY_WAIT_NS)
        return false;
    state_update(tracker, job);
    return job->processes.level != STATE_RUNNING;
}

static void try_lookup(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct run *job = CONTAINER_OF(timer, struct run, sluid.timer);
    struct sluid_lookup *lookup = &job->sluid;
    if (lookup->number != 0 || job_details_find_number(tracker, job, &lookup->number)) {
        sluid_set_number(tracker, job, lookup->number);
        return;
    }
    int64_t now_ns = clock_monotonic();
    /* Counted from the first try, since a long scan may have come between. */
    if (lookup->began_ns == 0)
        lookup->began_ns = now_ns;
    int64_t waited_ns = now_ns - lookup->began_ns;
    reading_new_round(tracker);
    if (lookup->is_awaited && waited_ns >= WAIT_NS && !is_still_starting(tracker, job)) {
        TRACE(TRACE_JOBS, RUN_FORMAT ": its number is not known yet", RUN_ARGUMENTS(job));
        stop_waiting(tracker, job);
    }
    if (job->group == NULL && !lookup->is_awaited) {
        sluid_end_lookup(tracker, job);
        return;
    }
    int64_t retry_ns = lookup->is_awaited ? MIN_RETRY_NS : MIN(waited_ns / 16, MAX_RETRY_NS);
    timers_set(&tracker->timers, timer, now_ns + retry_ns, try_lookup);
    if (lookup->task == NULL && job->group != NULL)
        ask_for_titles(tracker, job);
}

void sluid_start_lookup(struct tracker *tracker, struct run *job)
{
    tracker->jobs_awaiting_id += job->saw_start ? 0 : 1;
    timers_set(&tracker->timers, &job->sluid.timer, clock_monotonic(), try_lookup);
}
