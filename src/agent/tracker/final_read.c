#include "agent/tracker/final_read.h"

#include "agent/tracker/lifecycle.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/saved_counters.h"
#include "agent/tracker/state.h"
#include "agent/watch/watch.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

#include <errno.h>
#include <stdlib.h>

enum { PIDFD_ATTEMPTS = 3, MAX_EXITS_PER_SECOND = 100 };

void final_read_queue_check(struct tracker *tracker, struct run *run, enum check_reason reason)
{
    if (run->group == NULL)
        return;
    if (run->final_read.check == CHECK_NONE)
        TAILQ_INSERT_TAIL(&tracker->checks, run, final_read.check_link);
    if (reason > run->final_read.check)
        run->final_read.check = (uint8_t)reason;
}

bool final_read_is_of_idle_allocation(const struct run *run)
{
    return (run->saw_start || run->final_read.was_idle_allocation) && run->scheduler->has_steps &&
           (run_is_job(run) || run->is_extern) && !run->final_read.has_cpu_counter &&
           !run->processes.has_had_work;
}

void final_read_repeat(struct run *run)
{
    struct final_read *job = &run->job->final_read;
    if (!run_is_job(run) && final_read_is_of_idle_allocation(run))
        return;
    job->is_done = false;
    job->has_memory = false;
    job->has_cpu = false;
}

void final_read_invalidate(struct run *run)
{
    run->final_read.is_done = false;
    run->final_read.was_tried = false;
    run->final_read.has_cpu = false;
    run->final_read.has_memory = false;
    final_read_repeat(run);
    run->processes.active_ns = run->job->processes.active_ns = clock_monotonic();
}

bool final_read_has_pidfd(const struct run *run)
{
    return run->final_read.pidfd.fd >= 0 && run->processes.level == STATE_RUNNING;
}

/* A job's cpuacct directory can go with a step's, before we have looked whether that is empty. */
static void read_cpu_at_exit(struct tracker *tracker, struct run *step)
{
    if (run_is_job(step) || hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT) == 0)
        return;
    int64_t now_ns = clock_monotonic();
    field_set totals = FIELDS(CPU_USAGE) | FIELDS(PERCPU);
    field_set found = reading_update_run(tracker, step, totals);
    found &= reading_update_run(tracker, step->job, totals);
    reading_update_run(tracker, step, FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM));
    reading_update_run(tracker, step->job, FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM));
    step->final_read.cpu_read_ns = (found & FIELDS(CPU_USAGE)) != 0 ? now_ns : 0;
}

/* No process can have used more than the tolerance since. */
static bool has_fresh_cpu_read(const struct run *step)
{
    return clock_monotonic() - step->final_read.cpu_read_ns <= CPU_TOLERANCE_NS;
}

static void process_exited(struct tracker *tracker, struct poll_source *source)
{
    struct run *run = CONTAINER_OF(source, struct run, final_read.pidfd);
    read_cpu_at_exit(tracker, run);
    state_note_exit(tracker, run);
    poll_source_close(tracker, source);
    proc_request_fs_io_after_exit(tracker, run->job);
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
    if (run->final_read.pidfd.fd >= 0 && run->final_read.followed_pid == pid)
        return true;
    poll_source_close(tracker, &run->final_read.pidfd);
    if (pid == 0 || !is_live(tracker, run) ||
        event_rate_exceeds(&run->final_read.exit_rate, MAX_EXITS_PER_SECOND) ||
        !descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return true;
    int fd = file_open_pidfd(pid);
    run->final_read.followed_pid = pid;
    run->final_read.pidfd.ready = process_exited;
    poll_source_add(tracker, &run->final_read.pidfd, fd);
    return fd != -ESRCH;
}

static bool has_user_process(struct tracker *tracker, struct run *run, enum check_reason *reason)
{
    struct scan_result found = state_scan(tracker, run);
    for (size_t i = 0; !follow_process(tracker, run, found.pid) && i < PIDFD_ATTEMPTS; i++) {
        found = state_scan(tracker, run);
        *reason = CHECK_ENDING;
    }
    run->processes.level = (uint8_t)found.level;
    run->processes.moves_at_check = tracker->moves;
    sampler_unpark(tracker, run);
    if (found.pid != 0 && run->perf == NULL) {
        lifecycle_defer(tracker, run, DEFER_PERCPU);
        lifecycle_defer(tracker, run->job, run->job->perf == NULL ? DEFER_PERCPU : 0);
    }
    return found.level == STATE_RUNNING;
}

static void read_final_figures(struct tracker *tracker, struct run *run)
{
    bool was_done = run->final_read.is_done;
    if (!run->final_read.was_tried && !run->is_extern &&
        run_is_job(run) != run->scheduler->has_steps)
        proc_request_fs_io_after_exit(tracker, run->job);
    run->final_read.is_done = true;
    run->final_read.was_tried = true;
    reading_new_round(tracker);
    field_set found = reading_update_run(tracker, run, FIELDS_ALL);

    /* Each hierarchy that the run has must have answered. */
    field_set essential = FIELDS(CPU_USAGE) | FIELDS(MEMORY_USAGE);
    field_set unanswered = tracker->sample.interrupted | tracker->sample.failed;
    run->final_read.has_cpu |= (found & FIELDS(CPU_USAGE)) != 0;
    if (run->final_read.has_cpu)
        unanswered &= ~FIELDS(CPU_USAGE);
    run->final_read.is_done =
        was_done || ((found & essential) != 0 && (unanswered & essential) == 0);
    run->final_read.has_memory |= (found & FIELDS(MEMORY_USAGE)) != 0;
    run->final_read.checked_usage_ns = run->figures.values[FIELD_CPU_USAGE];
    TRACE(TRACE_EVENTS, RUN_FORMAT ": has no process, and its final read %s", RUN_ARGUMENTS(run),
          run->final_read.is_done ? "is done" : "failed");
}

/* For a new step that is empty: its task may have exited before we heard of it. */
static bool has_come_and_gone(struct tracker *tracker, struct run *run)
{
    return !run_is_job(run) && !run->is_extern && run->saw_start && !run->final_read.was_tried &&
           (reading_update_run(tracker, run, FIELDS(CPU_USAGE)) & FIELDS(CPU_USAGE)) != 0 &&
           run->figures.values[FIELD_CPU_USAGE] > 0;
}

static void check_processes(struct tracker *tracker, struct run *run, enum check_reason reason)
{
    if (reason == CHECK_ENDING && !run->final_read.has_cpu && !has_fresh_cpu_read(run))
        read_cpu_at_exit(tracker, run);
    if (has_user_process(tracker, run, &reason)) {
        final_read_invalidate(run);
        /*
         * The process that exited may have been OOM-killed, and on v1 the count goes with its
         * directory.
         */
        if (reason == CHECK_ENDING) {
            reading_new_round(tracker);
            reading_update_run(tracker, run, FIELDS(OOM_KILLS));
        }
    } else if (reason == CHECK_ENDING || has_come_and_gone(tracker, run)) {
        if (!run->final_read.was_tried)
            final_read_repeat(run);
        if (has_fresh_cpu_read(run))
            run->final_read.has_cpu = run->job->final_read.has_cpu = true;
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
        if (step != job && !step->final_read.was_tried && !step->is_extern)
            return false;
    }
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        struct run *step = group_of(node)->run;
        enum check_reason reason = CHECK_ENDING;
        if (step == job || step->final_read.was_tried)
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
        enum check_reason reason = run->final_read.check;
        TAILQ_REMOVE(&tracker->checks, run, final_read.check_link);
        run->final_read.check = CHECK_NONE;
        if (run->group == NULL)
            continue;
        if (!run_is_job(run) || steps_are_done(tracker, run))
            check_processes(tracker, run, reason);
        if (run->final_read.is_done || run->final_read.has_finished)
            lifecycle_defer(tracker, run, 0);
    }
}

static bool is_being_removed(const struct tracker *tracker, const struct run *run)
{
    if (run->source == NULL)
        return run->had_user_directory;
    const struct cgroup *cgroup = &run->source->node.cgroup;
    return (cgroup->former & ~cgroup->present & tracker->hierarchies.with[CONTROLLER_MEMORY]) != 0;
}

/* A job or an extern step may be empty for hours and then be given work. Other steps run once. */
static bool has_finished(const struct tracker *tracker, const struct run *run)
{
    const struct final_read *read = &run->final_read;
    if (!read->is_done)
        return false;
    if (read->uses_saved_figures || is_being_removed(tracker, run))
        return true;
    return run_is_job(run) ? read->is_ending
                           : !run->is_extern && run->figures.values[FIELD_CPU_USAGE] > 0;
}

void final_read_note_finish(struct tracker *tracker, struct run *run)
{
    struct final_read *read = &run->final_read;
    bool had_finished = read->has_finished;
    if (run->group != NULL) {
        read->has_finished = has_finished(tracker, run);
        read->uses_saved_figures &= read->has_finished;
    }
    if (run->primary || run->is_extern)
        run->job->final_read.is_ending |= read->has_finished || run->group == NULL;
    /* If a new step revives the job, its CPU time must go on from here. */
    if (run_is_job(run) && read->is_done)
        saved_counters_save(tracker, run);
    if (read->has_finished || had_finished)
        lifecycle_report_change(tracker, run);
}

void final_read_resume(struct tracker *tracker, struct run *run)
{
    struct final_read *read = &run->final_read;
    if (run->group == NULL)
        return;
    read->is_ending = true;
    /* While its CPU time can be read, the final read is simply done again. */
    read->uses_saved_figures =
        run->source == NULL ||
        (run->source->node.cgroup.present & tracker->hierarchies.with[CONTROLLER_CPUACCT]) == 0;
    read->is_done = read->was_tried = read->has_finished = read->uses_saved_figures;
    final_read_queue_check(tracker, run, CHECK_ENDING);
}
