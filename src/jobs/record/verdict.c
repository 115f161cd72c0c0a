#include "jobs/record/verdict.h"

/* A new agent may take a second to learn a job's number. */
#define LOST_AFTER_NS (1500 * MILLISECOND)
#define EPILOG_PATIENCE_NS (30 * SECOND)
#define ENERGY_PATIENCE_NS (5 * MINUTE)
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
    return (awaits_epilog && waited_ns < EPILOG_PATIENCE_NS) ||
           (numbers[FACT_ENERGY_FINAL] == 0 && waited_ns < ENERGY_PATIENCE_NS) ||
           now_ns - numbers[FACT_START] <= SHORTEST_ARCHIVE_NS;
}

static const char *reason_of_end(const struct unit *unit)
{
    return unit->figures_are_final && unit->facts.numbers[FACT_COMPLETE] != 0 ? "ended" : "missed";
}

static const char *reason_of_loss(const struct unit *unit, const struct evidence *evidence)
{
    if (unit_has_ended(unit))
        return reason_of_end(unit);
    return unit->seen_ns < evidence->boot_ns ? "reboot" : "lost";
}

static bool has_gone(struct unit *unit, const struct evidence *evidence)
{
    if (evidence->is_replay && evidence->now_ns <= unit->seen_ns)
        return false;
    if (unit->seen_ns < evidence->boot_ns)
        return true;
    if (evidence->catalog == NULL)
        return false;
    const struct metric *start = catalog_find_fact(evidence->catalog, scope_of(unit), FACT_START);
    if (start == NULL || !metric_is_fresh(start))
        return false;
    if (unit->missing_ns == 0)
        unit->missing_ns = evidence->now_ns;
    return unit_has_ended(unit) || llabs(evidence->now_ns - unit->missing_ns) >= LOST_AFTER_NS;
}

static const char *judge(struct unit *unit, const struct evidence *evidence)
{
    if (unit->instance == NULL && has_gone(unit, evidence))
        return reason_of_loss(unit, evidence);
    if (!unit_has_ended(unit) || !unit->figures_are_final)
        return NULL;
    if (evidence->cannot_wait)
        return reason_of_end(unit);
    if (unit->readings.count == 0 || !are_all_read(unit, evidence->catalog) ||
        (unit->job == NULL && awaits_more(unit, evidence->now_ns)))
        return NULL;
    return reason_of_end(unit);
}

void verdict_give(struct unit *job, const struct evidence *evidence)
{
    if (unit_is_open(job) && !job->is_foreign)
        job->end_reason = judge(job, evidence);
    struct unit *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        if (!unit_is_open(step))
            continue;
        step->end_reason = judge(step, evidence);
        /* The checkpoint keeps no step without its job. */
        if (step->end_reason == NULL && job->end_reason != NULL &&
            (step->instance == NULL || step->figures_are_final))
            step->end_reason = reason_of_loss(step, evidence);
    }
}
