#include "tracker/endings.h"

#include "common/clock.h"
#include "procfs/process.h"
#include "tracker/agenda.h"
#include "tracker/inquiry.h"
#include "tracker/occupancy.h"
#include "tracker/reading.h"

#include <errno.h>

enum { PIDFD_ATTEMPTS = 3, MAX_EXITS_PER_SECOND = 100 };

void final_read_invalidate(struct run *run)
{
    run->settled = false;
    run->drained = false;
    run->job->settled = false;
    run->active_ns = run->job->active_ns = clock_monotonic();
}

bool final_read_has_pidfd(const struct run *run)
{
    return run->pidfd.fd >= 0 && run->state == STATE_RUNNING;
}

static void process_exited(struct tracker *tracker, struct poll_source *source)
{
    struct run *run = CONTAINER_OF(source, struct run, pidfd);
    poll_source_close(tracker, source);
    run->active_ns = run->job->active_ns = clock_monotonic();
    /* Until its parent has waited for it, its last I/O can still be read. */
    proc_request_fs_io(tracker, run->job, 10 * MILLISECOND);
    final_read_queue_check(tracker, run, CHECK_ENDING);
}

static bool is_live(const struct tracker *tracker, const struct run *run)
{
    hierarchy_set present = run->group->node.cgroup.present;
    return present != 0 && tracker->hierarchies.items[hierarchy_first(present)].live;
}

/*
 * Slurm can remove a v1 step 0.1 ms after its first directory event, but reaps its tasks well
 * before. So we follow one process at a time, and at its exit pick another, down to the last.
 * Returns false if this one has already gone.
 */
static bool follow_process(struct tracker *tracker, struct run *run, uint32_t pid)
{
    if (run->pidfd.fd >= 0 && run->exit_pid == pid)
        return true;
    poll_source_close(tracker, &run->pidfd);
    if (pid == 0 || !is_live(tracker, run) ||
        event_rate_exceeds(&run->exit_rate, MAX_EXITS_PER_SECOND) ||
        !descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return true;
    int fd = process_open_pidfd(pid);
    run->exit_pid = pid;
    run->pidfd.ready = process_exited;
    poll_source_add(tracker, &run->pidfd, fd);
    return fd != -ESRCH;
}

static bool has_user_process(struct tracker *tracker, struct run *run, enum check_reason *reason)
{
    struct scan_result found = state_scan(tracker, run);
    for (size_t i = 0; !follow_process(tracker, run, found.pid) && i < PIDFD_ATTEMPTS; i++) {
        found = state_scan(tracker, run);
        *reason = CHECK_ENDING;
    }
    run->state = (uint8_t)found.level;
    run->moves_at_check = tracker->moves;
    if (found.pid != 0 && run->perf == NULL) {
        lifecycle_defer(tracker, run, DEFER_PERCPU);
        lifecycle_defer(tracker, run->job, run->job->perf == NULL ? DEFER_PERCPU : 0);
    }
    return found.level == STATE_RUNNING;
}

static void read_final_figures(struct tracker *tracker, struct run *run)
{
    bool was_done = run->settled;
    run->settled = true;
    run->drained = true;
    reading_new_round(tracker);
    field_set found = reading_update_run(tracker, run, FIELDS_ALL);

    /* Each hierarchy that the unit has must have answered. */
    field_set essential = FIELDS(CPU_USAGE) | FIELDS(MEMORY_USAGE);
    field_set unanswered = tracker->sample.interrupted | tracker->sample.failed;
    run->settled = was_done || ((found & essential) != 0 && (unanswered & essential) == 0);
    run->checked_usage_ns = run->figures.values[FIELD_CPU_USAGE];
}

static void check_processes(struct tracker *tracker, struct run *run, enum check_reason reason)
{
    if (has_user_process(tracker, run, &reason)) {
        final_read_invalidate(run);
        /* What went may have been killed, and on v1 the count goes with its directory. */
        if (reason == CHECK_ENDING) {
            reading_new_round(tracker);
            reading_update_run(tracker, run, FIELDS(OOM_KILLS));
        }
    } else if (reason == CHECK_ENDING) {
        /* The job's earlier figures lack this step's last moments. */
        if (!run->drained)
            run->job->settled = false;
        read_final_figures(tracker, run);
        if (!run_is_job(run))
            final_read_queue_check(tracker, run->job, CHECK_ENDING);
    }
}

/*
 * A job's directory goes with its last step, so it is read whenever no step has work left. That
 * includes a step whose own last read failed: the job's counters hold all that it used.
 */
static bool steps_are_done(struct tracker *tracker, struct run *job)
{
    struct watch_node *node = NULL;
    TAILQ_FOREACH_REVERSE (node, &job->group->node.children, watch_children, sibling) {
        const struct run *step = group_of(node)->run;
        if (step != job && !step->drained && !step->is_extern)
            return false;
    }
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        struct run *step = group_of(node)->run;
        enum check_reason reason = CHECK_ENDING;
        if (step == job || step->drained)
            continue;
        if (has_user_process(tracker, step, &reason))
            return false;
        read_final_figures(tracker, step);
    }
    return true;
}

void final_read_do_checks(struct tracker *tracker)
{
    while (!TAILQ_EMPTY(&tracker->checks)) {
        struct run *run = TAILQ_FIRST(&tracker->checks);
        enum check_reason reason = run->check;
        TAILQ_REMOVE(&tracker->checks, run, check_link);
        run->check = CHECK_NONE;
        if (run->group != NULL && (!run_is_job(run) || steps_are_done(tracker, run)))
            check_processes(tracker, run, reason);
    }
}
