#include "jobs/record/leftover.h"

#include "common/clock.h"

#define STALE_PATIENCE_NS (5 * MINUTE)

static bool text_is(const struct unit *job, enum fact fact, const char *text)
{
    return job->facts.texts[fact] != NULL && strcmp(job->facts.texts[fact], text) == 0;
}

/* The state cannot tell of processes that came and went between samples. */
static bool has_run_since(const struct unit *job, int64_t cpu_ns)
{
    return cpu_ns != UNKNOWN && job->facts.numbers[FACT_CPU] > cpu_ns;
}

void leftover_note(struct unit *unit, enum fact fact, int64_t time_ns, int64_t cpu_before_ns)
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

void leftover_inherit(struct unit *job, const struct unit *old)
{
    if (job->occupied_ns > old->occupied_ns)
        return;
    job->occupied_ns = old->occupied_ns;
    if (old->stale_ns != 0 && !has_run_since(job, old->facts.numbers[FACT_CPU]))
        job->stale_ns = old->stale_ns;
}

bool leftover_is_abandoned(const struct unit *job, int64_t now_ns)
{
    return job->stale_ns != 0 && text_is(job, FACT_STATE, "stale") &&
           now_ns - job->stale_ns > STALE_PATIENCE_NS;
}

struct ending leftover_true_ending(const struct unit *unit)
{
    const struct unit *job = unit->job != NULL ? unit->job : unit;
    struct ending seen = {unit_has_ended(unit) ? unit->facts.numbers[FACT_END] : unit->seen_ns,
                          unit->end_reason};
    int64_t occupied_ns = MAX(job->occupied_ns, unit->facts.numbers[FACT_START]);
    /* Under other schedulers, a node that is allocated and idle has an empty cgroup too. */
    if (job->stale_ns == 0 || !text_is(job, FACT_SCHEDULER, "slurm") ||
        seen.time_ns - occupied_ns <= STALE_PATIENCE_NS || seen.time_ns < job->stale_ns)
        return seen;
    bool went_unseen = job->stale_ns - occupied_ns > STALE_PATIENCE_NS;
    return (struct ending){occupied_ns, went_unseen ? "lost" : seen.reason};
}
