#include "agent/tracker/cpu_recovery.h"

#include "agent/tracker/run.h"
#include "common/log.h"

#include <stdlib.h>

/* A new baseline reads every live step, which a job with very many would pay for at each end. */
enum { MAX_LIVE_STEPS = 64, MAX_ATTEMPTS = 8, MAX_ATTEMPTS_AT_PRECISION = 3 };

/* The same for a baseline of the scheduler's directory, which reads every live job. */
enum { MAX_LIVE_JOBS = 64, MAX_METERED_RUNS = 4 * MAX_LIVE_JOBS };

/* A last read lacks the very end of an exit, and the next recovery inherits each such error. */
enum { MAX_UNCHECKED_RUNS = 8 };

#define FIELDS_CPU_SPLIT (FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM))
#define FIELDS_RECOVERABLE (FIELDS(CPU_USAGE) | FIELDS(PERCPU))

struct cpu_total {
    uint64_t usage_ns;
    struct cpu_times percpu;
};

struct cpu_baseline {
    uint64_t gaps; /* the tree's counts when the baseline was taken */
    uint64_t vanished;
    struct cpu_total departed;
    size_t unchecked_runs; /* added to it since, by their own last reads */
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
    if (job_total->usage_ns + CPU_TOLERANCE_NS < accounted->usage_ns + last_ns)
        return;
    uint64_t proven_ns =
        job_total->usage_ns > accounted->usage_ns ? job_total->usage_ns - accounted->usage_ns : 0;
    run->complete = true;
    if (run->final_read.is_done && proven_ns <= last_ns + CPU_TOLERANCE_NS)
        return;

    /* It ran on after the last read, so the other figures of that read are not its final ones. */
    if (proven_ns > last_ns + CPU_TOLERANCE_NS) {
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

static struct cpu_baseline *new_baseline(const struct tracker *tracker,
                                         const struct cpu_total *whole,
                                         const struct cpu_total *live)
{
    struct cpu_baseline *baseline = alloc_zeroed(1, sizeof *baseline);
    baseline->gaps = tracker->tree.gaps;
    baseline->vanished = tracker->tree.vanished;
    if (whole->usage_ns > live->usage_ns)
        baseline->departed.usage_ns = whole->usage_ns - live->usage_ns;
    cpu_times_raise(&baseline->departed.percpu, &whole->percpu, &live->percpu);
    return baseline;
}

static void free_baseline(struct cpu_baseline *baseline)
{
    if (baseline != NULL)
        cpu_times_free(&baseline->departed.percpu);
    free(baseline);
}

/* When no new baseline can be taken, adding the steps that were read keeps the old one usable. */
static bool add_closing_steps_to_baseline(struct run *job)
{
    const struct run *step = NULL;
    TAILQ_FOREACH (step, &job->life.pending_steps, life.pending_link) {
        if ((step->life.deferred & DEFER_CLOSE) == 0)
            continue;
        if (!step->final_read.is_done ||
            ++job->recovery.baseline->unchecked_runs > MAX_UNCHECKED_RUNS)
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
    bool imprecise = readable && after.usage_ns > before.usage_ns + CPU_TOLERANCE_NS &&
                     job->recovery.attempts < MAX_ATTEMPTS_AT_PRECISION;
    enum attempt outcome = readable ? ATTEMPT_DONE : ATTEMPT_UNREADABLE;
    /* An event that still waits may be of a step whose time the job's counter already holds. */
    if (imprecise || watch_queued_bytes(&tracker->tree) > 0)
        outcome = ATTEMPT_INTERRUPTED;
    if (outcome == ATTEMPT_DONE) {
        recover_closing_step(tracker, job, &before, &live);
        cpu_recovery_reset(job);
        job->recovery.baseline = new_baseline(tracker, &after, &live);
    }
    cpu_times_free(&before.percpu);
    cpu_times_free(&live.percpu);
    cpu_times_free(&after.percpu);
    return outcome;
}

static bool has_unread_closing_step(const struct run *job)
{
    const struct run *step = NULL;
    TAILQ_FOREACH (step, &job->life.pending_steps, life.pending_link) {
        if ((step->life.deferred & DEFER_CLOSE) != 0 && !step->final_read.is_done)
            return true;
    }
    return false;
}

/* If the job's counter cannot be read now, its final read stands in for it. */
static void recover_from_final_read(struct tracker *tracker, struct run *job)
{
    if (!job->final_read.is_done || !job->final_read.has_cpu || job->figures.carried != NULL ||
        !has_unread_closing_step(job))
        return;
    struct cpu_total whole = {0};
    struct cpu_total live = {0};
    add_last_read(&whole, job);
    if (job->group == NULL || add_live_steps(tracker, job, &live))
        recover_closing_step(tracker, job, &whole, &live);
    cpu_recovery_reset(job);
    cpu_times_free(&whole.percpu);
    cpu_times_free(&live.percpu);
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
    if (is_unreadable)
        recover_from_final_read(tracker, job);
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
        !job->final_read.has_cpu && baseline != NULL && baseline->gaps == tracker->tree.gaps)
        recover_run(job, ~FIELDS_CPU_SPLIT, &baseline->departed, &(struct cpu_total){0});
    job->complete |= job->final_read.has_cpu && job->final_read.has_memory;
    if (job->recovery.is_from_tree && job->complete)
        job->final_read.is_done = false;
    if (job->recovery.lacks_split)
        figures_unset(&job->figures, FIELDS_CPU_SPLIT);
}

void cpu_recovery_reset(struct run *job)
{
    free_baseline(job->recovery.baseline);
    job->recovery.baseline = NULL;
}

/* One level up, the scheduler's own directory keeps the time of removed jobs. */

void cpu_recovery_forget_tree(struct tracker *tracker)
{
    struct tree_recovery *tree = &tracker->tree_recovery;
    free_baseline(tree->baseline);
    if (tree->unread_job != NULL)
        run_unref(tracker, tree->unread_job);
    *tree = (struct tree_recovery){0};
}

/* What the job's present directory has counted, as far as it was read. */
static void add_own_count(struct cpu_total *total, const struct run *job)
{
    static const struct figures none;
    const struct figures *carried = job->figures.carried != NULL ? job->figures.carried : &none;
    struct cpu_times percpu = {0};
    cpu_times_raise(&percpu, &job->figures.percpu, &carried->percpu);
    add_cpu_time(total, job->figures.values[FIELD_CPU_USAGE] - carried->values[FIELD_CPU_USAGE],
                 &percpu);
    cpu_times_free(&percpu);
}

void cpu_recovery_note_counter(struct tracker *tracker, struct run *job, bool has_gone)
{
    struct tree_recovery *tree = &tracker->tree_recovery;
    struct group *top = job->group;
    while (group_of(top->node.parent)->place.role == ROLE_TREE)
        top = group_of(top->node.parent);
    bool is_unread = has_gone && !job->final_read.has_cpu;
    if (top != tree->top || (is_unread && tree->unread_job != NULL))
        cpu_recovery_forget_tree(tracker);
    tree->top = top != job->group ? top : NULL;
    if (tree->baseline != NULL && is_unread) {
        tree->unread_job = job;
        job->life.references++;
    } else if (tree->baseline != NULL && has_gone) {
        add_own_count(&tree->baseline->departed, job);
        tree->baseline->unchecked_runs++;
    }
    if (has_gone || tree->baseline == NULL)
        lifecycle_defer(tracker, job, DEFER_TREE_RECOVERY);
}

/* False if the time beneath the group cannot all be told. `room` is for how many more jobs. */
static bool add_live_jobs(struct tracker *tracker, struct group *group, size_t *room,
                          struct cpu_total *live)
{
    hierarchy_set accounting = hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
    const char *own_pids =
        reader_read_pids(&tracker->reader, &group->node.cgroup, hierarchy_first(accounting));
    if (own_pids != NULL && own_pids[0] != '\0')
        return false;
    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &group->node.children, sibling) {
        if ((node->cgroup.present & accounting) == 0)
            continue;
        enum batch_role role = group_of(node)->place.role;
        bool is_added = false;
        if (role == ROLE_TREE) {
            is_added = add_live_jobs(tracker, group_of(node), room, live);
        } else if (role == ROLE_JOB && *room > 0) {
            --*room;
            is_added = add_reading(tracker, group_of(node), live);
        }
        if (!is_added)
            return false;
    }
    return true;
}

/* The job's CPU time is known again, and with it that of its one step which went unread. */
static void recover_only_step(struct run *job)
{
    struct cpu_total job_total = {job->figures.values[FIELD_CPU_USAGE], job->figures.percpu};
    struct run *unread = NULL;
    size_t count = 0;
    const struct watch_node *node = NULL;
    if (job->group != NULL) {
        TAILQ_FOREACH (node, &job->group->node.children, sibling) {
            struct run *step = group_of(node)->run;
            if (step->final_read.has_cpu_counter && count++ == 0)
                unread = step;
        }
    }
    struct run *step = NULL;
    TAILQ_FOREACH (step, &job->life.pending_steps, life.pending_link) {
        if (step->group == NULL && step->final_read.has_cpu_counter && count++ == 0)
            unread = step;
    }
    if (count == 1 && unread != job && job->saw_start && job->requests.ended_steps <= 1 &&
        job->life.steps_usage_ns == 0 && !unread->final_read.has_cpu)
        recover_run(unread, unread->final_read.has_memory ? ~FIELDS_CPU_SPLIT : 0, &job_total,
                    &(struct cpu_total){0});
}

static void recover_job(struct tracker *tracker, struct run *job, struct cpu_total *tree_total,
                        struct cpu_total *accounted)
{
    const struct figures *carried = job->figures.carried;
    if (carried != NULL)
        add_cpu_time(tree_total, carried->values[FIELD_CPU_USAGE], &carried->percpu);
    uint64_t last_ns = job->figures.values[FIELD_CPU_USAGE];
    recover_run(job, FIELDS_ALL, tree_total, accounted);
    if (!job->complete)
        return;
    TRACE(TRACE_JOBS, RUN_FORMAT ": its CPU time is what the other jobs leave of the scheduler's",
          RUN_ARGUMENTS(job));
    job->recovery.lacks_split |= job->figures.values[FIELD_CPU_USAGE] > last_ns + CPU_TOLERANCE_NS;
    job->recovery.is_from_tree = true;
    /* It may yet have another step. */
    job->complete = false;
    job->final_read.has_cpu = true;
    recover_only_step(job);
    final_read_queue_check(tracker, job, CHECK_ENDING);
}

static enum attempt try_tree_recovery(struct tracker *tracker, struct tree_recovery *tree)
{
    struct cpu_total before = {0};
    struct cpu_total live = {0};
    struct cpu_total after = {0};
    size_t room = MAX_LIVE_JOBS;
    bool is_read =
        tracker->metered_count <= MAX_METERED_RUNS && add_reading(tracker, tree->top, &before) &&
        add_live_jobs(tracker, tree->top, &room, &live) && add_reading(tracker, tree->top, &after);
    enum attempt outcome = is_read ? ATTEMPT_DONE : ATTEMPT_UNREADABLE;
    if ((is_read && after.usage_ns - before.usage_ns > CPU_TOLERANCE_NS) ||
        watch_queued_bytes(&tracker->tree) > 0)
        outcome = ATTEMPT_INTERRUPTED;
    struct cpu_baseline *baseline = tree->baseline;
    if (outcome == ATTEMPT_DONE && tree->unread_job != NULL && !tree->unread_job->life.closed &&
        baseline->gaps == tracker->tree.gaps && baseline->vanished == tracker->tree.vanished &&
        baseline->unchecked_runs <= MAX_UNCHECKED_RUNS) {
        add_cpu_time(&baseline->departed, live.usage_ns, &live.percpu);
        recover_job(tracker, tree->unread_job, &before, &baseline->departed);
    }
    if (outcome == ATTEMPT_DONE) {
        struct group *top = tree->top;
        cpu_recovery_forget_tree(tracker);
        *tree = (struct tree_recovery){top, new_baseline(tracker, &after, &live)};
    }
    cpu_times_free(&before.percpu);
    cpu_times_free(&live.percpu);
    cpu_times_free(&after.percpu);
    return outcome;
}

bool cpu_recovery_update_tree(struct tracker *tracker)
{
    struct tree_recovery *tree = &tracker->tree_recovery;
    if (tree->top == NULL || tracker->stopping)
        return true;
    enum attempt outcome = try_tree_recovery(tracker, tree);
    if (outcome == ATTEMPT_INTERRUPTED && ++tree->attempts < MAX_ATTEMPTS)
        return false;
    tree->attempts = 0;
    return true;
}
