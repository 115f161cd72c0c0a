#include "agent/tracker/final_read.h"

#include "agent/procfs/process.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/state.h"
#include "agent/watch/watch.h"
#include "common/clock.h"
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

void final_read_repeat(struct run *job)
{
    job->final_read.is_done = false;
    job->final_read.has_memory = false;
}

void final_read_invalidate(struct run *run)
{
    run->final_read.is_done = false;
    run->final_read.was_tried = false;
    final_read_repeat(run->job);
    run->processes.active_ns = run->job->processes.active_ns = clock_monotonic();
}

bool final_read_has_pidfd(const struct run *run)
{
    return run->final_read.pidfd.fd >= 0 && run->processes.level == STATE_RUNNING;
}

static void process_exited(struct tracker *tracker, struct poll_source *source)
{
    struct run *run = CONTAINER_OF(source, struct run, final_read.pidfd);
    poll_source_close(tracker, source);
    run->processes.active_ns = run->job->processes.active_ns = clock_monotonic();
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
    int fd = process_open_pidfd(pid);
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
    run->final_read.is_done =
        was_done || ((found & essential) != 0 && (unanswered & essential) == 0);
    run->final_read.has_memory |= (found & FIELDS(MEMORY_USAGE)) != 0;
    run->final_read.checked_usage_ns = run->figures.values[FIELD_CPU_USAGE];
    TRACE(TRACE_EVENTS, RUN_FORMAT ": has no process, and its final read %s", RUN_ARGUMENTS(run),
          run->final_read.is_done ? "is done" : "failed");
}

static void check_processes(struct tracker *tracker, struct run *run, enum check_reason reason)
{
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
    } else if (reason == CHECK_ENDING) {
        if (!run->final_read.was_tried)
            final_read_repeat(run->job);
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
        if (run->group != NULL && (!run_is_job(run) || steps_are_done(tracker, run)))
            check_processes(tracker, run, reason);
    }
}

/* A new baseline reads every live step, which a job with very many would pay for at each end. */
enum { MAX_LIVE_STEPS = 64, MAX_ATTEMPTS = 8, MAX_ATTEMPTS_AT_PRECISION = 3 };

/* A last read lacks the very end of an exit, and the next recovery inherits each such error. */
enum { MAX_UNCHECKED_STEPS = 8 };

/* The kernel charges a process for the end of its exit a little after it has left the cgroup. */
#define TOLERANCE_NS (2 * MILLISECOND)

#define FIELDS_RECOVERABLE (FIELDS(CPU_USAGE) | FIELDS(PERCPU))

struct cpu_total {
    uint64_t usage_ns;
    struct cpu_times percpu;
};

struct cpu_baseline {
    uint64_t gaps; /* the tree's count when the baseline was taken */
    struct cpu_total departed;
    size_t unchecked_steps; /* added to it since, by their own last reads */
};

static void add_cpu_time(struct cpu_total *total, uint64_t usage_ns, const struct cpu_times *percpu)
{
    total->usage_ns += usage_ns;
    cpu_times_add_all(&total->percpu, percpu);
}

static void add_last_read(struct cpu_total *total, const struct run *step)
{
    add_cpu_time(total, step->figures.values[FIELD_CPU_USAGE], &step->figures.percpu);
}

static bool add_reading(struct tracker *tracker, struct group *group, struct cpu_total *total)
{
    struct sample *sample = &tracker->side_sample;
    reader_read(&tracker->reader, &group->node.cgroup, FIELDS_RECOVERABLE, sample);
    if ((sample->found & FIELDS(CPU_USAGE)) == 0)
        return false;
    add_cpu_time(total, sample->values[FIELD_CPU_USAGE], &sample->percpu);
    return true;
}

void cpu_recovery_check_daemon(struct tracker *tracker, struct run *step)
{
    struct watch_node *node = NULL;
    if (step->job->recovery.daemon_is_charged || !step->had_user_directory)
        return;
    TAILQ_FOREACH (node, &step->group->node.children, sibling) {
        struct cpu_total daemon = {0};
        if (group_of(node)->place.role == ROLE_STEP_DAEMON &&
            add_reading(tracker, group_of(node), &daemon) && daemon.usage_ns > 0)
            step->job->recovery.daemon_is_charged = true;
        cpu_times_free(&daemon.percpu);
    }
}

static hierarchy_set counting_hierarchies(const struct tracker *tracker, const struct run *job)
{
    if (job->group == NULL)
        return 0;
    return tracker->hierarchies.with[CONTROLLER_CPUACCT] & job->group->node.cgroup.present;
}

static bool counts_only_steps(struct tracker *tracker, struct run *job)
{
    hierarchy_set candidates = counting_hierarchies(tracker, job);
    if (candidates == 0 || job->recovery.daemon_is_charged)
        return false;
    const char *own_pids =
        reader_read_pids(&tracker->reader, &job->group->node.cgroup, hierarchy_first(candidates));
    if (own_pids != NULL && own_pids[0] != '\0')
        return false;

    size_t count = 0;
    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        struct run *step = group_of(node)->run;
        if (step == job || ++count > MAX_LIVE_STEPS)
            return false;
        cpu_recovery_check_daemon(tracker, step);
    }
    return !job->recovery.daemon_is_charged;
}

/* False if the time of one of them is not known. */
static bool add_live_steps(struct tracker *tracker, struct run *job, struct cpu_total *live)
{
    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        hierarchy_set candidates = node->cgroup.present | node->cgroup.former;
        if ((candidates & tracker->hierarchies.with[CONTROLLER_CPUACCT]) == 0 ||
            add_reading(tracker, group_of(node), live))
            continue;
        /*
         * Half removed: its time is in the job's counter, but neither readable nor in the baseline.
         */
        const struct run *step = group_of(node)->run;
        if (!step->final_read.is_done)
            return false;
        add_last_read(live, step);
    }
    return true;
}

/* The one closing step whose CPU time is uncertain, or null. Adds the others to `accounted`. */
static struct run *step_to_recover(struct run *job, struct cpu_total *accounted)
{
    struct run *candidate = NULL;
    size_t closing = 0;
    size_t unread = 0;
    struct run *step = NULL;
    TAILQ_FOREACH (step, &job->life.pending_steps, life.pending_link) {
        if ((step->life.deferred & DEFER_CLOSE) == 0)
            continue;
        closing++;
        unread += step->final_read.is_done ? 0 : 1;
        if (candidate == NULL || !step->final_read.is_done)
            candidate = step;
    }
    if (closing != 1 && unread != 1)
        return NULL;
    TAILQ_FOREACH (step, &job->life.pending_steps, life.pending_link) {
        if ((step->life.deferred & DEFER_CLOSE) != 0 && step != candidate)
            add_last_read(accounted, step);
    }
    return candidate;
}

/* Gives the run what `accounted` leaves of the job's total. It keeps the `final` fields. */
static void recover_run(struct run *run, field_set final, const struct cpu_total *job_total,
                        const struct cpu_total *accounted)
{
    struct figures *figures = &run->figures;
    uint64_t last_ns = figures->values[FIELD_CPU_USAGE];
    if (job_total->usage_ns + TOLERANCE_NS < accounted->usage_ns + last_ns)
        return;
    uint64_t proven_ns =
        job_total->usage_ns > accounted->usage_ns ? job_total->usage_ns - accounted->usage_ns : 0;
    run->complete = true;
    if (run->final_read.is_done && proven_ns <= last_ns + TOLERANCE_NS)
        return;

    /* It ran on after the last read, so the other figures of that read are not its final ones. */
    if (proven_ns > last_ns + TOLERANCE_NS) {
        field_set kept =
            final | FIELDS_RECOVERABLE | FIELDS_LIMITS | FIELDS(CPU_COUNT) | FIELDS_PEAKS;
        if (figures->values[FIELD_OOM_KILLS] > 0)
            kept |= FIELDS(OOM_KILLS);
        figures_unset(figures, ~kept);
    }
    run->final_read.is_done = false;
    figures_raise(figures, FIELD_CPU_USAGE, proven_ns);
    if (job_total->percpu.count > 0) {
        cpu_times_raise(&figures->percpu, &job_total->percpu, &accounted->percpu);
        figures->known |= FIELDS(PERCPU);
        figures_raise(figures, FIELD_CPU_USAGE, cpu_times_sum(&figures->percpu));
    }
}

static void recover_closing_step(struct tracker *tracker, struct run *job,
                                 const struct cpu_total *job_total, const struct cpu_total *live)
{
    if (job->recovery.baseline == NULL || job->recovery.baseline->gaps != tracker->tree.gaps)
        return;
    struct cpu_total *accounted = &job->recovery.baseline->departed;
    add_cpu_time(accounted, live->usage_ns, &live->percpu);
    struct run *step = step_to_recover(job, accounted);
    if (step != NULL && !step->final_read.found_too_late)
        recover_run(step, 0, job_total, accounted);
}

static void set_baseline(struct tracker *tracker, struct run *job,
                         const struct cpu_total *job_total, const struct cpu_total *live)
{
    cpu_recovery_reset(job);
    job->recovery.baseline = alloc_zeroed(1, sizeof *job->recovery.baseline);
    job->recovery.baseline->gaps = tracker->tree.gaps;
    if (job_total->usage_ns > live->usage_ns)
        job->recovery.baseline->departed.usage_ns = job_total->usage_ns - live->usage_ns;
    cpu_times_raise(&job->recovery.baseline->departed.percpu, &job_total->percpu, &live->percpu);
}

/* When no new baseline can be taken, adding the steps that were read keeps the old one usable. */
static bool add_closing_steps_to_baseline(struct run *job)
{
    const struct run *step = NULL;
    TAILQ_FOREACH (step, &job->life.pending_steps, life.pending_link) {
        if ((step->life.deferred & DEFER_CLOSE) == 0)
            continue;
        if (!step->final_read.is_done ||
            ++job->recovery.baseline->unchecked_steps > MAX_UNCHECKED_STEPS)
            return false;
        add_last_read(&job->recovery.baseline->departed, step);
    }
    return true;
}

enum attempt { ATTEMPT_DONE, ATTEMPT_INTERRUPTED, ATTEMPT_UNREADABLE };

static enum attempt try_recovery(struct tracker *tracker, struct run *job)
{
    /* The job is read before and after its steps, so that each use errs towards less. */
    struct cpu_total before = {0};
    struct cpu_total live = {0};
    struct cpu_total after = {0};
    bool readable = add_reading(tracker, job->group, &before) &&
                    add_live_steps(tracker, job, &live) && add_reading(tracker, job->group, &after);

    /* What the steps used meanwhile is the error, which is large if we were preempted. */
    bool imprecise = readable && after.usage_ns > before.usage_ns + TOLERANCE_NS &&
                     job->recovery.attempts < MAX_ATTEMPTS_AT_PRECISION;
    enum attempt outcome = readable ? ATTEMPT_DONE : ATTEMPT_UNREADABLE;
    /* An event that still waits may be of a step whose time the job's counter already holds. */
    if (imprecise || watch_queued_bytes(&tracker->tree) > 0)
        outcome = ATTEMPT_INTERRUPTED;
    if (outcome == ATTEMPT_DONE) {
        recover_closing_step(tracker, job, &before, &live);
        set_baseline(tracker, job, &after, &live);
    }
    cpu_times_free(&before.percpu);
    cpu_times_free(&live.percpu);
    cpu_times_free(&after.percpu);
    return outcome;
}

bool cpu_recovery_update(struct tracker *tracker, struct run *job)
{
    bool is_unreadable = counting_hierarchies(tracker, job) == 0;
    if (counts_only_steps(tracker, job)) {
        job->recovery.attempts++;
        enum attempt outcome = try_recovery(tracker, job);
        if (outcome == ATTEMPT_INTERRUPTED && job->recovery.attempts < MAX_ATTEMPTS)
            return false;
        is_unreadable = outcome != ATTEMPT_DONE;
    } else if (!is_unreadable) {
        cpu_recovery_reset(job);
    }
    if (is_unreadable && job->recovery.baseline != NULL && !add_closing_steps_to_baseline(job))
        cpu_recovery_reset(job);
    job->recovery.attempts = 0;
    return true;
}

/* Slurm removes a job from cpuacct first, at times within microseconds of its last step. */
void cpu_recovery_complete_job(struct tracker *tracker, struct run *job)
{
    const struct cpu_baseline *baseline = job->recovery.baseline;
    if (job->scheduler->has_steps && !job->final_read.is_done && job->final_read.has_memory &&
        baseline != NULL && baseline->gaps == tracker->tree.gaps)
        recover_run(job, ~(FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM)), &baseline->departed,
                    &(struct cpu_total){0});
}

void cpu_recovery_reset(struct run *job)
{
    if (job->recovery.baseline != NULL)
        cpu_times_free(&job->recovery.baseline->departed.percpu);
    free(job->recovery.baseline);
    job->recovery.baseline = NULL;
}
