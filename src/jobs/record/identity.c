#include "jobs/record/identity.h"

#include "jobs/record/end_reason.h"
#include "jobs/record/entry.h"

static bool same_text(const struct unit *one, const struct unit *other, enum fact fact)
{
    const char *texts[] = {one->facts.texts[fact], other->facts.texts[fact]};
    return texts[0] == NULL || texts[1] == NULL || strcmp(texts[0], texts[1]) == 0;
}

/* 0 for a stranger. */
static int likeness(const struct unit *unit, const struct unit *old)
{
    if (old->instance != NULL || old->record_id == NULL || !same_text(unit, old, FACT_ID))
        return 0;
    int64_t start_ns = unit->facts.numbers[FACT_START];
    bool same_place = same_text(unit, old, FACT_PATH);
    if (start_ns == old->facts.numbers[FACT_START])
        return same_place ? 3 : 2;
    /* An agent that has lost its journal dates a job anew. Counted twice, it would be billed so. */
    if (unit_has_ended(old))
        return same_place && unit->facts.numbers[FACT_END] == old->facts.numbers[FACT_END];
    int64_t until_ns = unit_has_ended(unit) ? unit->facts.numbers[FACT_END] : unit->seen_ns;
    return same_place && start_ns <= old->seen_ns && old->seen_ns <= until_ns;
}

static struct unit *find_predecessor(struct units *siblings, const struct unit *unit)
{
    struct unit *best = NULL;
    int best_likeness = 0;
    struct unit *old = NULL;
    TAILQ_FOREACH (old, siblings, link) {
        int found = likeness(unit, old);
        if (found > best_likeness) {
            best = old;
            best_likeness = found;
        }
    }
    return best;
}

/* What is left of `old` goes with the end of the sample. */
static void succeed(const struct table *table, struct unit *unit, struct unit *old)
{
    unit->is_redated =
        old->is_redated || unit->facts.numbers[FACT_START] != old->facts.numbers[FACT_START];
    /* A step is kept only within its job. */
    if (unit->is_redated && unit->job != NULL)
        unit->job->is_redated = true;
    if (table->is_replay && unit->seen_ns < old->seen_ns) {
        facts_free(&unit->facts);
        unit->seen_ns = old->seen_ns;
    }
    stale_inherit(unit, old);
    facts_fill_in(&unit->facts, &old->facts);
    facts_copy(&unit->facts, &old->facts, FACT_START);
    if (unit_has_ended(old))
        unit->end_seen_ns = old->end_seen_ns;
    unit->facts_new = 0;
    unit->record_id = old->record_id;
    unit->job_archive = old->job_archive;
    unit->figures_are_final = old->figures_are_final;
    unit->done = old->done;
    unit->is_foreign = old->is_foreign;
    unit->in_archive = old->in_archive;
    unit->end_in_archive = old->end_in_archive;
    old->record_id = NULL;
    old->job_archive = NULL;
    old->done = true;

    struct unit *step = NULL;
    TAILQ_FOREACH (step, &old->steps, link)
        step->job = unit;
    TAILQ_CONCAT(&unit->steps, &old->steps, link);
}

static bool is_taken(const struct units *jobs, const char *record_id)
{
    const struct unit *job = NULL;
    TAILQ_FOREACH (job, jobs, link) {
        if (job->record_id != NULL && strcmp(job->record_id, record_id) == 0)
            return true;
    }
    return false;
}

static void name(struct table *table, struct unit *unit, const char *host)
{
    if (unit->job != NULL) {
        unit->record_id = entry_record_id(host, &unit->job->facts, &unit->facts);
        return;
    }
    /* Two slurmds on one host start their parts of a job together. */
    char *record_id = entry_record_id(host, &unit->facts, NULL);
    while (is_taken(&table->jobs, record_id)) {
        free(record_id);
        unit->facts.numbers[FACT_START] += MILLISECOND;
        record_id = entry_record_id(host, &unit->facts, NULL);
    }
    unit->record_id = record_id;
}

static bool can_be_named(const struct unit *unit)
{
    return unit->record_id == NULL && !unit->done && unit->facts.texts[FACT_ID] != NULL &&
           unit->facts.numbers[FACT_START] != UNKNOWN;
}

static void settle(struct table *table, struct unit *unit, struct unit *old, struct spool *spool,
                   const char *host)
{
    if (old != NULL)
        succeed(table, unit, old);
    else
        name(table, unit, host);
    if (unit->job_archive == NULL && !unit->done)
        unit->done = spool_holds(spool, unit->record_id, unit->facts.numbers[FACT_START]);
}

void identity_settle(struct table *table, struct unit *job, struct spool *spool, const char *host)
{
    if (can_be_named(job))
        settle(table, job, find_predecessor(&table->jobs, job), spool, host);
    if (job->record_id == NULL)
        return;

    /* Set apart, so that a new step is not compared with thousands that are listed. */
    struct units unlisted = TAILQ_HEAD_INITIALIZER(unlisted);
    for (struct unit *step = TAILQ_FIRST(&job->steps), *next; step != NULL; step = next) {
        next = TAILQ_NEXT(step, link);
        if (step->instance == NULL) {
            TAILQ_REMOVE(&job->steps, step, link);
            TAILQ_INSERT_TAIL(&unlisted, step, link);
        }
    }
    struct unit *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        if (can_be_named(step))
            settle(table, step, find_predecessor(&unlisted, step), spool, host);
    }
    TAILQ_CONCAT(&job->steps, &unlisted, link);
}
