#include "jobs/record/end_reason.h"

#include "common/clock.h"
#include "common/scan.h"

#define STALE_TIMEOUT_NS (5 * MINUTE)
/* Slurm keeps a slurmstepd in each job that has a cgroup, so an empty one has been left behind. */
#define LEFT_BEHIND_NS (30 * SECOND)

/* The state cannot tell of processes that came and went between samples. */
static bool has_run_since(const struct tracked_run *tracked, int64_t cpu_ns)
{
    return cpu_ns != UNKNOWN && run_number(&tracked->run, FIELD_CPU) > cpu_ns;
}

static void note_occupied(struct tracked_run *tracked)
{
    tracked->stale_ns = 0;
    run_set_number(&tracked->run, FIELD_EMPTY_SINCE, UNKNOWN);
}

void stale_note(struct tracked_run *tracked, enum field field, int64_t time_ns,
                int64_t cpu_before_ns)
{
    if (tracked->job != NULL && field == FIELD_START)
        tracked->job->occupied_ns = MAX(tracked->job->occupied_ns, run_start(&tracked->run));
    if (has_run_since(tracked, cpu_before_ns))
        note_occupied(tracked);
    if (field != FIELD_STATE || run_text_is(&tracked->run, FIELD_STATE, "ended"))
        return;
    if (!run_text_is(&tracked->run, FIELD_STATE, "stale")) {
        note_occupied(tracked);
        tracked->occupied_ns = MAX(tracked->occupied_ns, time_ns);
    } else if (tracked->stale_ns == 0) {
        tracked->stale_ns = time_ns;
    }
}

void stale_inherit(struct tracked_run *tracked, struct tracked_run *old)
{
    tracked->last_stale_ns = old->last_stale_ns;
    bool was_occupied = tracked->occupied_ns > old->occupied_ns;
    tracked->occupied_ns = MAX(tracked->occupied_ns, old->occupied_ns);
    if (!was_occupied && old->stale_ns != 0 &&
        !has_run_since(tracked, run_number(&old->run, FIELD_CPU)))
        tracked->stale_ns = old->stale_ns;
    else
        note_occupied(old);
}

bool stale_is_abandoned(const struct tracked_run *job, int64_t now_ns)
{
    return job->stale_ns != 0 && run_text_is(&job->run, FIELD_STATE, "stale") &&
           now_ns - job->stale_ns > STALE_TIMEOUT_NS;
}

/* Under other schedulers, a node that is allocated and idle has an empty cgroup too. */
static bool is_slurms(const struct tracked_run *tracked)
{
    const struct tracked_run *job = tracked->job != NULL ? tracked->job : tracked;
    return run_text_is(&job->run, FIELD_SCHEDULER, "slurm");
}

static bool is_extern(const struct tracked_run *tracked)
{
    const char *id = run_text(&tracked->run, FIELD_ID);
    return id != NULL && scan_ends_with(id, ".extern");
}

static bool looks_left_behind(const struct tracked_run *tracked, int64_t now_ns)
{
    /* An extern step can be empty for all of its job's life, and has no end of its own. */
    if (tracked->job != NULL && (is_extern(tracked) || !run_has(&tracked->run, FIELD_EMPTY_SINCE)))
        return false;
    return is_slurms(tracked) && !tracked_has_ended(tracked) && tracked->stale_ns != 0 &&
           tracked->seen_ns >= tracked->stale_ns + LEFT_BEHIND_NS && now_ns >= tracked->seen_ns;
}

/* The time of its last sample, on the clock of its start. */
static int64_t last_seen_ns(const struct tracked_run *tracked)
{
    int64_t elapsed_ns = run_number(&tracked->run, FIELD_ELAPSED);
    int64_t by_start_ns = run_start(&tracked->run) + elapsed_ns;
    bool clock_was_set = elapsed_ns != UNKNOWN && !tracked->is_redated &&
                         llabs(by_start_ns - tracked->seen_ns) > MAX_STAMP_DELAY_NS;
    return clock_was_set ? by_start_ns : tracked->seen_ns;
}

struct ending stale_true_ending(const struct tracked_run *tracked)
{
    const struct tracked_run *job = tracked->job != NULL ? tracked->job : tracked;
    struct ending seen = {tracked_has_ended(tracked) ? run_number(&tracked->run, FIELD_END)
                                                     : last_seen_ns(tracked),
                          tracked->end_reason};
    if (!is_slurms(tracked))
        return seen;
    const struct tracked_run *emptied =
        run_has(&tracked->run, FIELD_EMPTY_SINCE) && !is_extern(tracked) ? tracked : job;
    if (emptied->stale_ns != 0 && run_has(&emptied->run, FIELD_EMPTY_SINCE))
        return (struct ending){MIN(seen.time_ns, run_number(&emptied->run, FIELD_EMPTY_SINCE)),
                               seen.reason};
    /* Without that, the last sample in which the job had a process is all that is known. */
    int64_t occupied_ns = MAX(job->occupied_ns, run_start(&tracked->run));
    if (job->stale_ns == 0 || seen.time_ns - job->stale_ns < LEFT_BEHIND_NS)
        return seen;
    bool went_unseen = job->stale_ns - occupied_ns > STALE_TIMEOUT_NS;
    return (struct ending){occupied_ns, went_unseen ? "lost" : seen.reason};
}

/* A new agent may take a second to learn a job's number. */
#define LOST_AFTER_NS (1500 * MILLISECOND)
#define EPILOG_TIMEOUT_NS (30 * SECOND)
#define ENERGY_TIMEOUT_NS (5 * MINUTE)
/* The step of pmval and pmrep: in a shorter archive they would find no rate. */
#define MIN_ARCHIVE_NS SECOND

static enum scope scope_of(const struct tracked_run *tracked)
{
    return tracked->job == NULL ? SCOPE_JOB : SCOPE_STEP;
}

/* pmlogger may log them in several groups. */
static bool are_all_read(const struct tracked_run *tracked, const struct catalog *catalog)
{
    for (const struct metric *metric = catalog->metrics; metric < catalog->metrics + catalog->count;
         metric++) {
        bool is_its = metric->scope == scope_of(tracked) ||
                      metric->scope == (tracked->job == NULL ? SCOPE_JOB_PART : SCOPE_STEP_PART);
        if (is_its && metric->fetched_ns != 0 && metric->fetched_ns < tracked->end_seen_ns)
            return false;
    }
    return true;
}

static bool awaits_more(const struct tracked_run *job, int64_t now_ns)
{
    /* Not since its end, which is by another clock if that has been set. */
    int64_t waited_ns = now_ns - job->end_seen_ns;
    /* Only the hooks tell the CPUs that were given. */
    bool awaits_epilog = run_number(&job->run, FIELD_CPUS_GIVEN) != UNKNOWN &&
                         run_number(&job->run, FIELD_EXIT_CODE) == UNKNOWN;
    return (awaits_epilog && waited_ns < EPILOG_TIMEOUT_NS) ||
           (run_number(&job->run, FIELD_ENERGY_FINAL) == 0 && waited_ns < ENERGY_TIMEOUT_NS) ||
           llabs(now_ns - run_start(&job->run)) <= MIN_ARCHIVE_NS ||
           /* pmval samples each second from the archive's start, and needs two with CPU time. */
           llabs(now_ns - job->late_cpu_ns) <= 2 * MIN_ARCHIVE_NS;
}

static const char *reason_of_end(const struct tracked_run *tracked)
{
    if (tracked->ended_unseen)
        return "lost";
    return tracked->figures_are_final && run_number(&tracked->run, FIELD_COMPLETE) != 0 ? "ended"
                                                                                        : "missed";
}

static const char *reason_of_loss(const struct tracked_run *tracked,
                                  const struct end_context *context)
{
    if (tracked_has_ended(tracked))
        return reason_of_end(tracked);
    return tracked->seen_ns < context->boot_ns ? "reboot" : "lost";
}

static bool has_gone(struct tracked_run *tracked, const struct end_context *context)
{
    if (context->is_replay && context->now_ns <= tracked->seen_ns)
        return false;
    if (tracked->seen_ns < context->boot_ns)
        return true;
    if (context->catalog == NULL)
        return false;
    const struct metric *start =
        catalog_find_field(context->catalog, scope_of(tracked), FIELD_START);
    if (start == NULL || !metric_is_fresh(start))
        return false;
    if (tracked->missing_ns == 0)
        tracked->missing_ns = context->now_ns;
    return tracked_has_ended(tracked) ||
           llabs(context->now_ns - tracked->missing_ns) >= LOST_AFTER_NS;
}

static const char *decide(struct tracked_run *tracked, const struct end_context *context)
{
    if (tracked->instance == NULL && has_gone(tracked, context))
        return reason_of_loss(tracked, context);
    if (tracked->instance != NULL && looks_left_behind(tracked, context->now_ns))
        return "ended";
    if (!tracked_has_ended(tracked) || !tracked->figures_are_final)
        return NULL;
    if (context->cannot_wait)
        return reason_of_end(tracked);
    if (tracked->readings.count == 0 || !are_all_read(tracked, context->catalog) ||
        (tracked->job == NULL && awaits_more(tracked, context->now_ns)))
        return NULL;
    return reason_of_end(tracked);
}

/* No record follows from this: the run is only no longer watched. */
static void forget_if_gone(struct tracked_run *tracked, const struct end_context *context)
{
    if (tracked->instance != NULL)
        tracked->missing_ns = 0;
    else if (tracked_is_left_behind(tracked) && has_gone(tracked, context))
        tracked->end_reason = "ended";
}

void end_reason_decide(struct tracked_run *job, const struct end_context *context)
{
    forget_if_gone(job, context);
    if (tracked_is_open(job) && !job->is_foreign)
        job->end_reason = decide(job, context);
    bool job_is_left_behind = tracked_is_open(job) && job->end_reason != NULL &&
                              job->instance != NULL && !tracked_has_ended(job);
    struct tracked_run *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        forget_if_gone(step, context);
        /* Its record would keep the SLUID, and the job's may yet get the number. */
        if (!tracked_is_open(step) || (job->sluid != NULL && job->end_reason == NULL && !job->done))
            continue;
        step->end_reason = decide(step, context);
        if (step->end_reason == NULL && job_is_left_behind && step->instance != NULL &&
            !tracked_has_ended(step))
            step->end_reason = "ended";
        /* The checkpoint keeps no step without its job. */
        if (step->end_reason == NULL && job->end_reason != NULL &&
            (step->instance == NULL || step->figures_are_final))
            step->end_reason = reason_of_loss(step, context);
    }
}
