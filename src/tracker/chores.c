#include "tracker/chores.h"

#include "common/log.h"
#include "common/tally.h"

#include "tracker/balance.h"
#include "tracker/dossier.h"
#include "tracker/inquiry.h"
#include "tracker/lineage.h"
#include "tracker/reading.h"
#include "tracker/sampler.h"
#include "tracker/shares.h"
#include "tracker/totals.h"
#include "tracker/unit.h"

static void linger_if_done(struct tracker *tracker, struct unit *unit)
{
    if (!unit->listed || !unit->closed)
        return;
    struct lingering *ended = unit_is_job(unit) ? &tracker->ended_jobs : &tracker->ended_steps;
    unit->expires_ns = clock_monotonic() + tracker->config->linger_ns;
    TAILQ_INSERT_TAIL(&ended->units, unit, waiting_link);
    ended->count++;
}

static void date_start(struct unit *unit)
{
    if (unit->group != NULL && unit->group->node.created_ns < unit->start_ns)
        unit->start_ns = unit->group->node.created_ns;
    if (!unit->job->listed && unit->start_ns < unit->job->start_ns)
        unit->job->start_ns = unit->start_ns;
}

static void list(struct tracker *tracker, struct unit *unit)
{
    unit->listed = true;
    if (unit_is_job(unit))
        dossier_read_hooks(tracker, unit);
    tracker->listener.unit_listed(tracker->listener.context, unit);
    linger_if_done(tracker, unit);
}

static void list_job_and_steps(struct tracker *tracker, struct unit *job)
{
    struct unit *step = NULL;
    TAILQ_FOREACH (step, &job->unlisted_steps, waiting_link)
        date_start(step);
    if (!job->listed) {
        date_start(job);
        list(tracker, job);
    }
    while (!TAILQ_EMPTY(&job->unlisted_steps)) {
        step = TAILQ_FIRST(&job->unlisted_steps);
        TAILQ_REMOVE(&job->unlisted_steps, step, waiting_link);
        list(tracker, step);
    }
}

static void stop_metering(struct tracker *tracker, struct unit *job)
{
    if (job->energy.is_final)
        return;
    job->energy.is_final = true;
    energy_release(&tracker->energy, &job->energy);
    TAILQ_REMOVE(&tracker->metered_jobs, job, energy_link);
    tracker->metered_count--;
}

void chores_finish_energy(struct tracker *tracker, struct unit *job)
{
    if (job->closed && job->energy.life.until_ns <= tracker->energy.booked_ns)
        stop_metering(tracker, job);
}

static void close_unit(struct tracker *tracker, struct unit *unit)
{
    enum tally outcome = unit->complete ? TALLY_ENDED_RECOVERED : TALLY_ENDED_MISSED;
    tally_add(unit->settled ? TALLY_ENDED_READ : outcome, 1);
    unit->complete = unit->complete || unit->settled;

    struct figures *figures = &unit->figures;
    if (unit_is_job(unit)) {
        /* Even a job whose own last read was missed has used what its steps did. */
        if (unit->steps_usage_ns > figures->values[FIELD_CPU_USAGE] && !unit->complete) {
            figures_raise(figures, FIELD_CPU_USAGE, unit->steps_usage_ns);
            figures_withdraw(figures, FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM) | FIELDS(PERCPU));
        }
        balance_free(unit);
        dossier_read_hooks(tracker, unit);
        inquiries_close_files(tracker, unit);
    } else {
        unit->job->steps_usage_ns += figures->values[FIELD_CPU_USAGE];
        if (!unit->settled)
            reading_was_missed(tracker, unit);
    }
    figures->shown = figures->known;
    if (unit->shares != NULL)
        shares_divide(unit);
    else if (cpu_times_sum(&figures->percpu) < figures->values[FIELD_CPU_USAGE] && !unit->complete)
        figures_withdraw(figures, FIELDS(PERCPU));
    shares_stop(tracker, unit);
    unit->closed = true;
    if (unit_is_job(unit))
        chores_finish_energy(tracker, unit);
    linger_if_done(tracker, unit);
}

static void do_own_chores(struct tracker *tracker, struct unit *unit)
{
    uint8_t chores = unit->chores;
    unit->chores = 0;
    unit->on_agenda = false;
    if ((chores & CHORE_CLOSE) != 0)
        close_unit(tracker, unit);
    if (unit->group == NULL)
        return;

    reading_new_round(tracker);
    if ((chores & CHORE_LIMITS) != 0)
        lineage_review_ancestors(tracker, unit->group);
    if ((chores & CHORE_OOM_NOTICE) != 0)
        sampler_listen_for_oom(tracker, unit);
    if ((chores & (CHORE_SHARES | CHORE_SMALL_SHARES)) != 0)
        reading_cover_cpus(tracker, unit, (chores & CHORE_SHARES) == 0);
}

bool chores_do_next(struct tracker *tracker)
{
    struct unit *job = TAILQ_FIRST(&tracker->agenda);
    if (job == NULL)
        return false;
    TAILQ_REMOVE(&tracker->agenda, job, agenda_link);

    if (!job->provisional)
        list_job_and_steps(tracker, job);
    if ((job->chores & CHORE_BALANCE) != 0 && !balance_job(tracker, job)) {
        TAILQ_INSERT_TAIL(&tracker->agenda, job, agenda_link);
        return true;
    }
    while (!TAILQ_EMPTY(&job->steps_on_agenda)) {
        struct unit *step = TAILQ_FIRST(&job->steps_on_agenda);
        TAILQ_REMOVE(&job->steps_on_agenda, step, agenda_link);
        do_own_chores(tracker, step);
    }
    do_own_chores(tracker, job);
    return true;
}

static int64_t expire(struct tracker *tracker, struct lingering *ended, int64_t now_ns)
{
    struct unit *unit = TAILQ_FIRST(&ended->units);
    while (unit != NULL && (unit->expires_ns <= now_ns || ended->count > MAX_LINGERING)) {
        /* The sample that makes it final will wake the loop. */
        if (unit_is_job(unit) && !unit->energy.is_final && ended->count <= MAX_LINGERING &&
            !tracker->stopping)
            return INT64_MAX;
        if (unit->expires_ns > now_ns && tally_add(TALLY_LIMIT_LINGERING, 1) == 1)
            log_message("over %d ended jobs or steps: dropping the oldest early", MAX_LINGERING);
        struct unit *next = TAILQ_NEXT(unit, waiting_link);
        TAILQ_REMOVE(&ended->units, unit, waiting_link);
        ended->count--;
        if (unit_is_job(unit)) {
            TAILQ_REMOVE(&tracker->jobs, unit, job_link);
            stop_metering(tracker, unit);
            totals_retire(tracker, unit);
        }
        tracker->listener.unit_dropped(tracker->listener.context, unit);
        unit_release(tracker, unit);
        unit = next;
    }
    return unit != NULL ? unit->expires_ns : INT64_MAX;
}

int64_t chores_expire(struct tracker *tracker, int64_t now_ns)
{
    int64_t steps_due_ns = expire(tracker, &tracker->ended_steps, now_ns);
    int64_t jobs_due_ns = expire(tracker, &tracker->ended_jobs, now_ns);
    return steps_due_ns < jobs_due_ns ? steps_due_ns : jobs_due_ns;
}
