#include "agent/tracker/lifecycle.h"

#include "agent/tracker/final_read.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/percpu_perf.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/sampler.h"
#include "agent/tracker/saved_counters.h"
#include "agent/tracker/totals.h"
#include "common/log.h"

#include <stdlib.h>
#include <sys/param.h>

/* Smaller differences come from reading two clocks one after the other. */
#define MIN_CLOCK_STEP_NS (50 * MILLISECOND)

int64_t run_clock_step_ns(const struct run *run)
{
    int64_t step_ns = clock_boot_time() - run->job->boot_time_ns;
    return llabs(step_ns) >= MIN_CLOCK_STEP_NS ? step_ns : 0;
}

static struct run *new_run(struct run *job, const struct scheduler *scheduler, const char *id,
                           const char *path)
{
    struct run *run = alloc_zeroed(1, sizeof *run);
    run->job = job != NULL ? job : run;
    run->scheduler = scheduler;
    run->id = alloc_string(id);
    run->path = alloc_string(path);
    run->boot_time_ns = clock_boot_time();
    run->life.references = 1;
    run->final_read.pidfd.fd = -1;
    run->sampler.oom_eventfd.fd = -1;
    TAILQ_INIT(&run->life.pending_steps);
    TAILQ_INIT(&run->life.unlisted_steps);
    if (job != NULL)
        job->life.references++;
    return run;
}

static int64_t directory_time_ns(const struct run *run)
{
    return run->group->node.created_ns - run_clock_step_ns(run);
}

struct run *run_create(struct group *group, struct run *job, const struct batch_id *id)
{
    struct run *run = new_run(job, group->place.scheduler, id->text, group->node.cgroup.path);
    run->group = group;
    run->source = group;
    run->start_ns = directory_time_ns(run);
    run->is_extern = id->is_extern;
    run->sluid.is_unknown = run->sluid.is_awaited = id->is_sluid;
    run->primary = id->primary;
    if (job != NULL && id->primary)
        job->details.primary_step = run;
    if (job == NULL && run->scheduler->details_from_cgroup != NULL)
        run->scheduler->details_from_cgroup(group->node.parent->name, run->id,
                                            &run->details.from_cgroup);
    return run;
}

void run_unref(struct tracker *tracker, struct run *run)
{
    if (--run->life.references > 0)
        return;
    proc_requests_cancel(run);
    if (!run_is_job(run))
        run_unref(tracker, run->job);
    percpu_perf_free(tracker, run);
    cpu_recovery_reset(run);
    fs_io_free(&run->fs_io);
    programs_free(&run->programs);
    details_free(&run->details.from_cgroup);
    details_free(&run->details.from_hook);
    details_free(&run->details.from_task);
    figures_free(&run->figures);
    text_free(&run->energy.environment_gpus);
    free(run->energy.gpus);
    free(run->totals_baseline);
    free(run->id);
    free(run->path);
    free(run);
}

bool run_has_many_steps(const struct run *run)
{
    size_t count = 0;
    const struct watch_node *node = NULL;
    if (!run_is_job(run) || run->group == NULL)
        return false;
    TAILQ_FOREACH (node, &run->group->node.children, sibling) {
        if (group_of(node)->run != run && ++count > MANY_STEPS)
            return true;
    }
    return false;
}

uint64_t group_key(const struct tracker *tracker, const struct group *group, size_t hierarchy)
{
    const struct cgroup *cgroup = &group->node.cgroup;
    return text_hash(cgroup->path) ^ tracker->hierarchies.items[hierarchy].key ^
           cgroup_identity(cgroup, hierarchy) * UINT64_C(0x9e3779b97f4a7c15);
}

void lifecycle_defer(struct tracker *tracker, struct run *run, uint8_t deferred)
{
    struct run *job = run->job;
    run->life.deferred |= deferred;
    if (!job->life.is_pending)
        TAILQ_INSERT_TAIL(&tracker->pending_jobs, job, life.pending_link);
    job->life.is_pending = true;
    if (!run->life.is_pending)
        TAILQ_INSERT_TAIL(&job->life.pending_steps, run, life.pending_link);
    run->life.is_pending = true;
}

static void linger_if_done(struct tracker *tracker, struct run *run)
{
    if (!run->life.listed || !run->life.closed)
        return;
    struct lingering *ended = run_is_job(run) ? &tracker->ended_jobs : &tracker->ended_steps;
    run->life.expires_ns = clock_monotonic() + tracker->config->linger_ns;
    run->life.lingering_since_ns = clock_wall();
    TAILQ_INSERT_TAIL(&ended->runs, run, life.waiting_link);
    ended->count++;
    lifecycle_report_change(tracker, run);
}

void lifecycle_report_change(struct tracker *tracker, struct run *run)
{
    if (!tracker->stopping)
        tracker->listener.run_changed(tracker->listener.context, run);
}

struct run *lifecycle_restore(struct tracker *tracker, const struct ended_run *ended)
{
    struct run *run = new_run(ended->job, ended->scheduler, ended->id, ended->path);
    run->start_ns = ended->life.since_ns;
    run->end_ns = MAX(ended->life.until_ns, run->start_ns);
    run->complete = ended->complete;
    run->energy.is_final = true;
    run->energy.life.until_ns = clock_monotonic();
    run->life.listed = run->life.closed = run->life.is_restored = true;
    if (run_is_job(run))
        TAILQ_INSERT_TAIL(&tracker->jobs, run, job_link);
    linger_if_done(tracker, run);
    run->life.lingering_since_ns = ended->lingering_since_ns;
    return run;
}

void lifecycle_correct_start_time(struct run *run)
{
    if (run->group != NULL && !run->life.listed)
        run->start_ns = MIN(run->start_ns, directory_time_ns(run));
    if (!run->job->life.listed && run->start_ns < run->job->start_ns)
        run->job->start_ns = run->start_ns;
}

/* No event tells of a cgroup that was frozen before the agent found it. */
static void find_suspension(struct tracker *tracker, struct run *run)
{
    if (!run->saw_start)
        suspension_update(tracker, run);
}

static void list_run(struct tracker *tracker, struct run *run)
{
    TRACE(TRACE_JOBS, RUN_FORMAT ": listed", RUN_ARGUMENTS(run));
    run->life.listed = true;
    if (run_is_job(run))
        job_details_read_hooks(tracker, run);
    tracker->listener.run_listed(tracker->listener.context, run);
    /* Its clock must outlive the agent from the first moment. */
    if (run_is_job(run) && run->listener_data != NULL) {
        saved_counters_save(tracker, run);
        lifecycle_report_change(tracker, run);
    }
    linger_if_done(tracker, run);
}

static void list_job_and_steps(struct tracker *tracker, struct run *job)
{
    struct run *step = NULL;
    TAILQ_FOREACH (step, &job->life.unlisted_steps, life.waiting_link) {
        lifecycle_correct_start_time(step);
        find_suspension(tracker, step);
    }
    if (!job->life.listed) {
        find_suspension(tracker, job);
        lifecycle_correct_start_time(job);
        list_run(tracker, job);
    }
    while (!TAILQ_EMPTY(&job->life.unlisted_steps)) {
        step = TAILQ_FIRST(&job->life.unlisted_steps);
        TAILQ_REMOVE(&job->life.unlisted_steps, step, life.waiting_link);
        list_run(tracker, step);
    }
}

static void stop_metering(struct tracker *tracker, struct run *job)
{
    if (job->energy.is_final)
        return;
    job->energy.is_final = true;
    job_energy_add_waiting(&tracker->energy, &job->energy);
    TAILQ_REMOVE(&tracker->metered_jobs, job, energy_link);
    tracker->metered_count--;
    lifecycle_report_change(tracker, job);
}

void lifecycle_finish_energy(struct tracker *tracker, struct run *job)
{
    if (job->life.closed && job->energy.life.until_ns <= tracker->energy.attributed_ns)
        stop_metering(tracker, job);
}

static void close_run(struct tracker *tracker, struct run *run)
{
    if (run_is_job(run))
        cpu_recovery_complete_job(tracker, run);
    run->complete |=
        final_read_is_of_idle_allocation(run) && (run->figures.known & FIELDS(CPU_USAGE)) != 0;
    enum stats_counter outcome = run->complete ? STATS_ENDED_RECOVERED : STATS_ENDED_MISSED;
    stats_add(run->final_read.is_done ? STATS_ENDED_READ : outcome, 1);
    if (!tracker->stopping)
        TRACE(TRACE_JOBS, RUN_FORMAT ": ended, %s", RUN_ARGUMENTS(run),
              run->final_read.is_done ? "with its final figures"
              : run->complete         ? "with its CPU time recovered"
                                      : "incomplete: it was removed before its final read");
    run->complete = run->complete || run->final_read.is_done;

    struct figures *figures = &run->figures;
    if (run_is_job(run)) {
        /* Even a job whose own last read was missed has used what its steps did. */
        if (run->life.steps_usage_ns > figures->values[FIELD_CPU_USAGE] && !run->complete) {
            figures_raise(figures, FIELD_CPU_USAGE, run->life.steps_usage_ns);
            figures_unset(figures, FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM) | FIELDS(PERCPU));
        }
        if (!tracker->stopping)
            cpu_others_update(tracker, run);
        cpu_recovery_reset(run);
        job_details_read_hooks(tracker, run);
        proc_requests_close_files(tracker, run);
    } else {
        run->job->life.steps_usage_ns += figures->values[FIELD_CPU_USAGE];
        if (!run->final_read.is_done)
            reading_step_was_missed(tracker, run);
    }
    figures->current = figures->known;
    if (run->perf != NULL)
        percpu_perf_divide(run);
    else if (cpu_times_sum(&figures->percpu) < figures->values[FIELD_CPU_USAGE] && !run->complete)
        figures_unset(figures, FIELDS(PERCPU));
    percpu_perf_stop(tracker, run);
    run->life.closed = true;
    if (run_is_job(run))
        lifecycle_finish_energy(tracker, run);
    linger_if_done(tracker, run);
}

static void do_deferred(struct tracker *tracker, struct run *run)
{
    uint8_t deferred = run->life.deferred;
    run->life.deferred = 0;
    run->life.is_pending = false;
    final_read_note_finish(tracker, run);
    if ((deferred & DEFER_CLOSE) != 0)
        close_run(tracker, run);
    if (run->group == NULL)
        return;

    reading_new_round(tracker);
    if ((deferred & DEFER_LIMITS) != 0)
        inherited_reread_ancestors(tracker, run->group);
    if ((deferred & DEFER_OOM_EVENTFD) != 0)
        sampler_open_oom_eventfd(tracker, run);
    if ((deferred & (DEFER_PERCPU | DEFER_PERCPU_IF_FEW)) != 0)
        reading_update_percpu(tracker, run, (deferred & DEFER_PERCPU) == 0);
}

bool lifecycle_do_deferred(struct tracker *tracker)
{
    struct run *job = TAILQ_FIRST(&tracker->pending_jobs);
    if (job == NULL)
        return false;
    TAILQ_REMOVE(&tracker->pending_jobs, job, life.pending_link);

    if (!job->sluid.is_awaited)
        list_job_and_steps(tracker, job);
    if (((job->life.deferred & DEFER_TREE_RECOVERY) != 0 && !cpu_recovery_update_tree(tracker)) ||
        ((job->life.deferred & DEFER_CPU_RECOVERY) != 0 && !cpu_recovery_update(tracker, job))) {
        TAILQ_INSERT_TAIL(&tracker->pending_jobs, job, life.pending_link);
        return true;
    }
    while (!TAILQ_EMPTY(&job->life.pending_steps)) {
        struct run *step = TAILQ_FIRST(&job->life.pending_steps);
        TAILQ_REMOVE(&job->life.pending_steps, step, life.pending_link);
        do_deferred(tracker, step);
    }
    do_deferred(tracker, job);
    return true;
}

static int64_t expire(struct tracker *tracker, struct lingering *ended, int64_t now_ns)
{
    struct run *run = TAILQ_FIRST(&ended->runs);
    while (run != NULL && (run->life.expires_ns <= now_ns || ended->count > MAX_LINGERING)) {
        /* The sample that makes it final will wake the loop. */
        if (run_is_job(run) && !run->energy.is_final && ended->count <= MAX_LINGERING &&
            !tracker->stopping)
            return INT64_MAX;
        if (run->life.expires_ns > now_ns && stats_add(STATS_LIMIT_LINGERING, 1) == 1)
            log_message("over %d ended jobs or steps: dropping the oldest early", MAX_LINGERING);
        struct run *next = TAILQ_NEXT(run, life.waiting_link);
        TAILQ_REMOVE(&ended->runs, run, life.waiting_link);
        ended->count--;
        if (!tracker->stopping)
            tracker->outages.dropped_ns =
                MAX(tracker->outages.dropped_ns, run->life.lingering_since_ns);
        if (run_is_job(run)) {
            TAILQ_REMOVE(&tracker->jobs, run, job_link);
            stop_metering(tracker, run);
            totals_add_departed(tracker, run);
        }
        tracker->listener.run_dropped(tracker->listener.context, run);
        run_unref(tracker, run);
        run = next;
    }
    return run != NULL ? run->life.expires_ns : INT64_MAX;
}

int64_t lifecycle_expire(struct tracker *tracker, int64_t now_ns)
{
    int64_t steps_due_ns = expire(tracker, &tracker->ended_steps, now_ns);
    int64_t jobs_due_ns = expire(tracker, &tracker->ended_jobs, now_ns);
    return steps_due_ns < jobs_due_ns ? steps_due_ns : jobs_due_ns;
}
