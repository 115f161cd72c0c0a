#include "agent/tracker/sampler.h"

#include "agent/cgroup/cgroup.h"
#include "agent/tracker/final_read.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/saved_counters.h"
#include "common/clock.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Fewer page faults than this start no program, and bring in little memory. */
enum { NOISE_FAULTS = 256 };
enum { RUNS_PER_SECOND = 500, MAX_PERIOD_S = 5, MAX_MEMORY_SAMPLES_PER_SECOND = 100 };

#define FIRST_DELAY_NS (4 * MILLISECOND)
#define MAINTENANCE_INTERVAL_NS MINUTE
#define STAT_INTERVAL_NS (15 * SECOND)
#define FS_IO_INTERVAL_NS (12 * SECOND)
#define STEADY_FS_IO_INTERVAL_NS (2 * MINUTE)
#define FIELDS_SAMPLED                                                                             \
    (FIELDS(CPU_USAGE) | FIELDS(MEMORY_USAGE) | FIELDS(MEMORY_PEAK) | FIELDS_PEAKS)

/* There, what the job allocates takes the place of cache, and its usage shows nothing. */
static bool is_at_limit(const struct run *run)
{
    uint64_t limit = run->figures.values[FIELD_MEMORY_LIMIT];
    return figures_has(&run->figures, FIELD_MEMORY_LIMIT) &&
           run->figures.values[FIELD_MEMORY_USAGE] > limit - limit / 32;
}

static bool could_exceed_peak(const struct run *run)
{
    const uint64_t *values = run->figures.values;
    return values[FIELD_MEMORY_USAGE] > values[FIELD_NEEDED_PEAK] + USAGE_NOISE_BYTES;
}

static bool differs(uint64_t one, uint64_t other, uint64_t noise)
{
    return one > other + noise || one + noise < other;
}

/* memory.stat costs ten times what the usage does, so the usage says when it is worth reading. */
static bool needed_is_due(const struct run *run, int64_t now_ns)
{
    uint64_t usage = run->figures.values[FIELD_MEMORY_USAGE];
    uint64_t before = run->sampler.needed_read_usage;
    int64_t age_ns = now_ns - run->sampler.needed_read_ns;
    if (could_exceed_peak(run) &&
        (is_at_limit(run) || is_at_limit(run->job) ||
         run->sampler.needed_read_ns - run->sampler.needed_grew_ns < STAT_LAG_NS))
        return true;
    if (usage <= run->figures.values[FIELD_NEEDED_PEAK] ||
        !differs(usage, before, USAGE_NOISE_BYTES))
        return age_ns >= STAT_INTERVAL_NS - SECOND / 2;
    return usage > before + before / 64 || age_ns >= 5 * SECOND;
}

static void sample(struct timer *timer, void *context);

void sampler_unpark(struct tracker *tracker, struct run *step)
{
    if (!step->sampler.is_parked || step->group == NULL)
        return;
    step->sampler.is_parked = false;
    timers_set(&tracker->timers, &step->sampler.timer, clock_monotonic(), sample);
}

static void note_memory_change(struct tracker *tracker, struct run *job, int64_t now_ns)
{
    job->sampler.changed_ns = now_ns;
    const struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->group->node.children, sibling)
        sampler_unpark(tracker, group_of(node)->run);
}

/* One step can take what another frees, but not without page faults. */
static void follow_memory_stat(struct tracker *tracker, struct run *job, int64_t now_ns)
{
    struct stat_summary now = {job->figures.values[FIELD_NEEDED], job->figures.values[FIELD_MAPPED],
                               job->bound.last.faults};
    struct stat_summary *before = &job->sampler.stat_at_change;
    if (job->bound.last.time_ns != 0 && now.faults != UNLIMITED &&
        !differs(now.needed, before->needed, USAGE_NOISE_BYTES) &&
        !differs(now.mapped, before->mapped, USAGE_NOISE_BYTES) &&
        !differs(now.faults, before->faults, NOISE_FAULTS))
        return;
    *before = now;
    note_memory_change(tracker, job, now_ns);
}

/* A step's usage is part of its job's, so while that stands still the step is left alone. */
static void read_usage(struct tracker *tracker, struct run *run, int64_t now_ns)
{
    if (!run_is_job(run) && run->job->sampler.usage_moved_ns < run->sampler.usage_read_ns)
        return;
    run->sampler.usage_read_ns = now_ns;
    reading_update_run(tracker, run, FIELDS(MEMORY_USAGE));
    uint64_t usage = run->figures.values[FIELD_MEMORY_USAGE];
    if (run_is_job(run) && differs(usage, run->sampler.usage_at_move, USAGE_NOISE_BYTES)) {
        run->sampler.usage_at_move = usage;
        run->sampler.usage_moved_ns = now_ns;
        note_memory_change(tracker, run, now_ns);
    }
}

static void read_in_full(struct tracker *tracker, struct run *run, int64_t now_ns)
{
    uint64_t kills = run->figures.values[FIELD_OOM_KILLS];
    bool young = run->sampler.delay_ns < SECOND;
    field_set wanted = FIELDS_SAMPLED;
    /* On v1 a job's kills are read from every step. */
    if (run_has_many_steps(run)
            ? run->sampler.has_new_kills
            : young || (!final_read_has_pidfd(run) &&
                        inherited_node_may_have_killed(tracker, run->sampler.kills_read_ns))) {
        wanted |= FIELDS(OOM_KILLS);
        run->sampler.kills_read_ns = now_ns;
    }
    run->sampler.has_new_kills = false;
    /* What ran before the counters opened belongs where the tasks are now, not where they go. */
    if (young && run->perf != NULL)
        wanted |= FIELDS(PERCPU);
    reading_update_run(tracker, run, wanted);
    run->sampler.needed_read_ns = now_ns;
    if (run->figures.values[FIELD_OOM_KILLS] != kills)
        saved_counters_save(tracker, run);
}

static bool has_steps(const struct run *run)
{
    const struct watch_node *child = TAILQ_LAST(&run->group->node.children, watch_children);
    return child != NULL && group_of(child)->run != run;
}

/* Where no event announces a process, the CPU time that it uses does. */
static void look_for_processes(struct tracker *tracker, struct run *run, bool young)
{
    /*
     * The first look may have come before the task's exec, and so before its owner and variables.
     */
    bool unknown = run->job->owner == NULL || proc_requests_want_environment(tracker, run);
    if (final_read_has_pidfd(run) && unknown)
        final_read_queue_check(tracker, run, CHECK_ARRIVAL);
    if (final_read_has_pidfd(run) || has_steps(run))
        return;
    bool counted = (reading_update_run(tracker, run, FIELDS(CPU_USAGE)) & FIELDS(CPU_USAGE)) != 0;
    uint64_t usage_ns = run->figures.values[FIELD_CPU_USAGE];
    if (usage_ns != run->final_read.checked_usage_ns)
        final_read_queue_check(tracker, run,
                               run->is_extern && young ? CHECK_ARRIVAL : CHECK_ENDING);
    else if (!counted || (young && run->final_read.pidfd.fd < 0 && !run->final_read.is_done))
        final_read_queue_check(tracker, run, CHECK_ARRIVAL);
    run->final_read.checked_usage_ns = usage_ns;
}

/* Its figures can change only with its job's, and events tell of its processes. */
static bool can_be_parked(const struct tracker *tracker, const struct run *run)
{
    return !run_is_job(run) && run->sampler.delay_ns >= SECOND && !run->group->node.polled &&
           state_is_followed(tracker, run) && !(could_exceed_peak(run) && is_at_limit(run)) &&
           run->sampler.needed_read_ns > run->job->sampler.changed_ns + STAT_LAG_NS;
}

static void maintain(struct tracker *tracker, struct run *run)
{
    for (struct watch_node *node = &run->group->node; node != NULL;
         node = watch_next(node, &run->group->node)) {
        if (group_of(node)->run == run)
            reader_close_unused(&tracker->reader, &node->cgroup);
    }
    if (run_is_job(run))
        inherited_reread_ancestors(tracker, run->group);
    /* No event names the step that a process was moved out of. */
    if (!has_steps(run) &&
        (!run->sampler.is_parked || run->processes.moves_at_check != tracker->moves))
        final_read_queue_check(tracker, run, CHECK_ARRIVAL);
    if (run->perf != NULL)
        reading_update_percpu(tracker, run, false);
    saved_counters_save(tracker, run);
}

static void sample_memory(struct timer *timer, void *context);

static void plan_memory_sample(struct tracker *tracker, struct run *job)
{
    int64_t due_ns = memory_bound_due_ns(job);
    if (due_ns == INT64_MAX)
        timers_cancel(&tracker->timers, &job->sampler.memory_timer);
    else
        timers_set(&tracker->timers, &job->sampler.memory_timer, due_ns, sample_memory);
}

/* Beyond the node's budget a job waits for its usual sample, and its bound is looser. */
static void sample_memory(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct run *job = CONTAINER_OF(timer, struct run, sampler.memory_timer);
    if (event_rate_exceeds(&tracker->memory_sample_rate, MAX_MEMORY_SAMPLES_PER_SECOND))
        return;
    reading_update_memory(tracker, job);
    if (memory_bound_wants_writes(job))
        proc_request_fs_io_soon(tracker, job);
    plan_memory_sample(tracker, job);
}

/* Each I/O sample reads every process, so they thin out as the job ages. */
static void sample_job(struct tracker *tracker, struct run *job, bool young)
{
    int64_t interval_ns = job->saw_start ? run_age_ns(job) / 4 : FS_IO_INTERVAL_NS;
    interval_ns = MIN(interval_ns, FS_IO_INTERVAL_NS);
    /* With the same processes and the same mappings, a later read loses nothing. */
    if (job->requests.fs_io_asked_ns > job->sampler.changed_ns && interval_ns == FS_IO_INTERVAL_NS)
        interval_ns = MIN(MAX(interval_ns, (int64_t)tracker->metered_count * SECOND / 2),
                          STEADY_FS_IO_INTERVAL_NS);
    if (job->requests.has_unread_exit || memory_bound_wants_writes(job))
        proc_request_fs_io_soon(tracker, job);
    proc_request_fs_io(tracker, job, interval_ns);
    plan_memory_sample(tracker, job);
    /* By now the scheduler has given the job its CPUs. */
    if (!young && !job->others.has_started) {
        reading_update_run(tracker, job, FIELDS_CPU_OTHERS);
        cpu_others_update(tracker, job);
    }
    if (young)
        job_details_read_hooks(tracker, job);
}

static void read_what_is_due(struct tracker *tracker, struct run *run, bool young, int64_t now_ns)
{
    if (!young)
        read_usage(tracker, run, now_ns);
    if (young || needed_is_due(run, now_ns))
        read_in_full(tracker, run, now_ns);
    if (young && !run_is_job(run))
        cpu_recovery_check_daemon(tracker, run);
    look_for_processes(tracker, run, young);
    /* A directory with no watch announces no write. */
    if (run->group->node.polled)
        suspension_update(tracker, run);
    if (run_is_job(run)) {
        follow_memory_stat(tracker, run, now_ns);
        sample_job(tracker, run, young);
    }
}

static void sample(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct run *run = CONTAINER_OF(timer, struct run, sampler.timer);
    int64_t now_ns = clock_monotonic();
    bool young = run->sampler.delay_ns < SECOND;

    reading_new_round(tracker);
    if (!run->sampler.is_parked || !can_be_parked(tracker, run))
        read_what_is_due(tracker, run, young, now_ns);
    run->sampler.is_parked = can_be_parked(tracker, run);
    if (now_ns >= run->sampler.maintenance_due_ns) {
        run->sampler.maintenance_due_ns = now_ns + MAINTENANCE_INTERVAL_NS;
        maintain(tracker, run);
    }

    /* Old runs share one wake-up, less often on a crowded node; jobs go before steps. */
    bool is_steady = now_ns - run->job->sampler.changed_ns > STAT_INTERVAL_NS;
    size_t crowding = tracker->timers.count / RUNS_PER_SECOND * (is_steady ? 2 : 1);
    int64_t period_ns = SECOND * (int64_t)MIN(1 + crowding, MAX_PERIOD_S);
    int64_t after_ns = run->sampler.is_parked ? run->sampler.maintenance_due_ns : now_ns;
    run->sampler.delay_ns = young ? run->sampler.delay_ns * 3 : SECOND;
    int64_t due_ns = run->sampler.delay_ns < SECOND
                         ? now_ns + run->sampler.delay_ns
                         : (after_ns / period_ns + 1) * period_ns + (run_is_job(run) ? 0 : 1);
    timers_set(&tracker->timers, timer, due_ns, sample);
}

void sampler_restart(struct tracker *tracker, struct run *run)
{
    if (run->group == NULL || run->sampler.delay_ns == FIRST_DELAY_NS ||
        event_rate_exceeds(&run->sampler.restart_rate, 4))
        return;
    run->sampler.delay_ns = FIRST_DELAY_NS;
    timers_set(&tracker->timers, &run->sampler.timer, clock_monotonic() + FIRST_DELAY_NS, sample);
}

void sampler_start(struct tracker *tracker, struct run *run)
{
    run->sampler.maintenance_due_ns = clock_monotonic() + 5 * SECOND;
    run->sampler.delay_ns = SECOND;
    if (run->saw_start)
        sampler_restart(tracker, run);
    else
        timers_set(&tracker->timers, &run->sampler.timer, clock_monotonic(), sample);
}

/* The notice comes before the kill: it is the victim's exit, or a sample, that finds the count. */
static void out_of_memory(struct tracker *tracker, struct poll_source *source)
{
    struct run *run = CONTAINER_OF(source, struct run, sampler.oom_eventfd);
    eventfd_t count = 0;
    eventfd_read(source->fd, &count);
    final_read_queue_check(tracker, run, CHECK_ARRIVAL);
    sampler_restart(tracker, run);
}

void sampler_open_oom_eventfd(struct tracker *tracker, struct run *step)
{
    const struct hierarchies *hierarchies = &tracker->hierarchies;
    const struct cgroup *cgroup = &step->group->node.cgroup;
    hierarchy_set candidates =
        hierarchies_v1_with(hierarchies, CONTROLLER_MEMORY) & cgroup->present;
    poll_source_close(tracker, &step->sampler.oom_eventfd);
    if (candidates == 0 || tracker->oom_eventfd_denied ||
        !hierarchies->items[hierarchy_first(candidates)].live ||
        !descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return;
    step->sampler.oom_eventfd.ready = out_of_memory;
    int fd = probe_open_oom_eventfd(hierarchies, cgroup, hierarchy_first(candidates));
    /* Newer kernels let only root ask, which is not worth staying root for: exits tell us too. */
    tracker->oom_eventfd_denied = fd == -EACCES || fd == -EOPNOTSUPP || fd == -EROFS;
    poll_source_add(tracker, &step->sampler.oom_eventfd, fd);
}
