#include "jobs/record/end_reason.h"

#include "common/clock.h"

#define STALE_TIMEOUT_NS (5 * MINUTE)

static bool text_is(const struct unit *job, enum fact fact, const char *text)
{
    return job->facts.texts[fact] != NULL && strcmp(job->facts.texts[fact], text) == 0;
}

/* The state cannot tell of processes that came and went between samples. */
static bool has_run_since(const struct unit *job, int64_t cpu_ns)
{
    return cpu_ns != UNKNOWN && job->facts.numbers[FACT_CPU] > cpu_ns;
}

void stale_note(struct unit *unit, enum fact fact, int64_t time_ns, int64_t cpu_before_ns)
{
    struct unit *job = unit->job != NULL ? unit->job : unit;
    if (unit != job) {
        if (fact == FACT_START)
            job->occupied_ns = MAX(job->occupied_ns, unit->facts.numbers[FACT_START]);
        return;
    }
    if (has_run_since(job, cpu_before_ns))
        job->stale_ns = 0;
    if (fact != FACT_STATE || text_is(job, FACT_STATE, "ended"))
        return;
    if (!text_is(job, FACT_STATE, "stale")) {
        job->stale_ns = 0;
        job->occupied_ns = MAX(job->occupied_ns, time_ns);
    } else if (job->stale_ns == 0) {
        job->stale_ns = time_ns;
    }
}

void stale_inherit(struct unit *job, const struct unit *old)
{
    if (job->occupied_ns > old->occupied_ns)
        return;
    job->occupied_ns = old->occupied_ns;
    if (old->stale_ns != 0 && !has_run_since(job, old->facts.numbers[FACT_CPU]))
        job->stale_ns = old->stale_ns;
}

bool stale_is_abandoned(const struct unit *job, int64_t now_ns)
{
    return job->stale_ns != 0 && text_is(job, FACT_STATE, "stale") &&
           now_ns - job->stale_ns > STALE_TIMEOUT_NS;
}

struct ending stale_true_ending(const struct unit *unit)
{
    const struct unit *job = unit->job != NULL ? unit->job : unit;
    struct ending seen = {unit_has_ended(unit) ? unit->facts.numbers[FACT_END] : unit->seen_ns,
                          unit->end_reason};
    int64_t occupied_ns = MAX(job->occupied_ns, unit->facts.numbers[FACT_START]);
    /* Under other schedulers, a node that is allocated and idle has an empty cgroup too. */
    if (job->stale_ns == 0 || !text_is(job, FACT_SCHEDULER, "slurm") ||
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
#define SHORTEST_ARCHIVE_NS SECOND

static enum scope scope_of(const struct unit *unit)
{
    return unit->job == NULL ? SCOPE_JOB : SCOPE_STEP;
}

/* pmlogger may log them in several groups. */
static bool are_all_read(const struct unit *unit, const struct catalog *catalog)
{
    for (const struct metric *metric = catalog->metrics; metric < catalog->metrics + catalog->count;
         metric++) {
        bool is_its = metric->scope == scope_of(unit) ||
                      metric->scope == (unit->job == NULL ? SCOPE_JOB_PART : SCOPE_STEP_PART);
        if (is_its && metric->fetched_ns != 0 && metric->fetched_ns < unit->end_seen_ns)
            return false;
    }
    return true;
}

static bool awaits_more(const struct unit *job, int64_t now_ns)
{
    const int64_t *numbers = job->facts.numbers;
    int64_t waited_ns = now_ns - numbers[FACT_END];
    /* Only the hooks tell the CPUs that were given. */
    bool awaits_epilog = numbers[FACT_CPUS_GIVEN] != UNKNOWN && numbers[FACT_EXIT_CODE] == UNKNOWN;
    return (awaits_epilog && waited_ns < EPILOG_TIMEOUT_NS) ||
           (numbers[FACT_ENERGY_FINAL] == 0 && waited_ns < ENERGY_TIMEOUT_NS) ||
           now_ns - numbers[FACT_START] <= SHORTEST_ARCHIVE_NS;
}

static const char *reason_of_end(const struct unit *unit)
{
    return unit->figures_are_final && unit->facts.numbers[FACT_COMPLETE] != 0 ? "ended" : "missed";
}

static const char *reason_of_loss(const struct unit *unit, const struct end_context *context)
{
    if (unit_has_ended(unit))
        return reason_of_end(unit);
    return unit->seen_ns < context->boot_ns ? "reboot" : "lost";
}

static bool has_gone(struct unit *unit, const struct end_context *context)
{
    if (context->is_replay && context->now_ns <= unit->seen_ns)
        return false;
    if (unit->seen_ns < context->boot_ns)
        return true;
    if (context->catalog == NULL)
        return false;
    const struct metric *start = catalog_find_fact(context->catalog, scope_of(unit), FACT_START);
    if (start == NULL || !metric_is_fresh(start))
        return false;
    if (unit->missing_ns == 0)
        unit->missing_ns = context->now_ns;
    return unit_has_ended(unit) || llabs(context->now_ns - unit->missing_ns) >= LOST_AFTER_NS;
}

static const char *judge(struct unit *unit, const struct end_context *context)
{
    if (unit->instance == NULL && has_gone(unit, context))
        return reason_of_loss(unit, context);
    if (!unit_has_ended(unit) || !unit->figures_are_final)
        return NULL;
    if (context->cannot_wait)
        return reason_of_end(unit);
    if (unit->readings.count == 0 || !are_all_read(unit, context->catalog) ||
        (unit->job == NULL && awaits_more(unit, context->now_ns)))
        return NULL;
    return reason_of_end(unit);
}

void end_reason_decide(struct unit *job, const struct end_context *context)
{
    if (unit_is_open(job) && !job->is_foreign)
        job->end_reason = judge(job, context);
    struct unit *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        if (!unit_is_open(step))
            continue;
        step->end_reason = judge(step, context);
        /* The checkpoint keeps no step without its job. */
        if (step->end_reason == NULL && job->end_reason != NULL &&
            (step->instance == NULL || step->figures_are_final))
            step->end_reason = reason_of_loss(step, context);
    }
}
