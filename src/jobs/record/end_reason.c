#include "jobs/record/end_reason.h"

#include "common/clock.h"

#define STALE_TIMEOUT_NS (5 * MINUTE)

/* The state cannot tell of processes that came and went between samples. */
static bool has_run_since(const struct tracked_run *job, int64_t cpu_ns)
{
    return cpu_ns != UNKNOWN && run_number(&job->run, FIELD_CPU) > cpu_ns;
}

void stale_note(struct tracked_run *tracked, enum field field, int64_t time_ns,
                int64_t cpu_before_ns)
{
    struct tracked_run *job = tracked->job != NULL ? tracked->job : tracked;
    if (tracked != job) {
        if (field == FIELD_START)
            job->occupied_ns = MAX(job->occupied_ns, run_start(&tracked->run));
        return;
    }
    if (has_run_since(job, cpu_before_ns))
        job->stale_ns = 0;
    if (field != FIELD_STATE || run_text_is(&job->run, FIELD_STATE, "ended"))
        return;
    if (!run_text_is(&job->run, FIELD_STATE, "stale")) {
        job->stale_ns = 0;
        job->occupied_ns = MAX(job->occupied_ns, time_ns);
    } else if (job->stale_ns == 0) {
        job->stale_ns = time_ns;
    }
}

void stale_inherit(struct tracked_run *job, const struct tracked_run *old)
{
    if (job->occupied_ns > old->occupied_ns)
        return;
    job->occupied_ns = old->occupied_ns;
    if (old->stale_ns != 0 && !has_run_since(job, run_number(&old->run, FIELD_CPU)))
        job->stale_ns = old->stale_ns;
}

bool stale_is_abandoned(const struct tracked_run *job, int64_t now_ns)
{
    return job->stale_ns != 0 && run_text_is(&job->run, FIELD_STATE, "stale") &&
           now_ns - job->stale_ns > STALE_TIMEOUT_NS;
}

struct ending stale_true_ending(const struct tracked_run *tracked)
{
    const struct tracked_run *job = tracked->job != NULL ? tracked->job : tracked;
    struct ending seen = {tracked_has_ended(tracked) ? run_number(&tracked->run, FIELD_END)
                                                     : tracked->seen_ns,
                          tracked->end_reason};
    int64_t occupied_ns = MAX(job->occupied_ns, run_start(&tracked->run));
    /* Under other schedulers, a node that is allocated and idle has an empty cgroup too. */
    if (job->stale_ns == 0 || !run_text_is(&job->run, FIELD_SCHEDULER, "slurm") ||
        seen.time_ns - occupied_ns <= STALE_TIMEOUT_NS || seen.time_ns < job->stale_ns)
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
    int64_t waited_ns = now_ns - run_number(&job->run, FIELD_END);
    /* Only the hooks tell the CPUs that were given. */
    bool awaits_epilog = run_number(&job->run, FIELD_CPUS_GIVEN) != UNKNOWN &&
                         run_number(&job->run, FIELD_EXIT_CODE) == UNKNOWN;
    return (awaits_epilog && waited_ns < EPILOG_TIMEOUT_NS) ||
           (run_number(&job->run, FIELD_ENERGY_FINAL) == 0 && waited_ns < ENERGY_TIMEOUT_NS) ||
           now_ns - run_number(&job->run, FIELD_START) <= MIN_ARCHIVE_NS;
}

static const char *reason_of_end(const struct tracked_run *tracked)
{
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
    if (!tracked_has_ended(tracked) || !tracked->figures_are_final)
        return NULL;
    if (context->cannot_wait)
        return reason_of_end(tracked);
    if (tracked->readings.count == 0 || !are_all_read(tracked, context->catalog) ||
        (tracked->job == NULL && awaits_more(tracked, context->now_ns)))
        return NULL;
    return reason_of_end(tracked);
}

void end_reason_decide(struct tracked_run *job, const struct end_context *context)
{
    if (tracked_is_open(job) && !job->is_foreign)
        job->end_reason = decide(job, context);
    struct tracked_run *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        if (!tracked_is_open(step))
            continue;
        step->end_reason = decide(step, context);
        /* The checkpoint keeps no step without its job. */
        if (step->end_reason == NULL && job->end_reason != NULL &&
            (step->instance == NULL || step->figures_are_final))
            step->end_reason = reason_of_loss(step, context);
    }
}
