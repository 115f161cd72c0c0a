#include "jobs/record/marks.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/record/recorder.h"

/* A longer time without a sample is one gap, whatever the agent says: the clock may be wrong. */
#define MAX_VOUCHED_NS (30 * DAY)

static struct run new_mark(const struct recorder *recorder, const char *kind, struct period period)
{
    const char *cluster = recorder->config->cluster;
    return ledger_mark(cluster != NULL ? cluster : recorder->state.cluster, recorder->state.host,
                       kind, period);
}

static void add_mark(struct recorder *recorder, struct run mark)
{
    json_t *record = ledger_make_record(&mark);
    spool_add(recorder->spool, record);
    json_decref(record);
    run_clear(&mark);
}

/* The jobs that ran then are still to be billed for the time before. */
static void mark_with_jobs(struct recorder *recorder, const char *kind, int64_t time_ns)
{
    int64_t count = 0;
    int64_t oldest_ns = time_ns;
    const struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        if (job->record_id == NULL || tracked_is_left_behind(job) ||
            run_start(&job->run) >= time_ns ||
            (tracked_has_ended(job) && run_number(&job->run, FIELD_END) < time_ns))
            continue;
        count++;
        oldest_ns = MIN(oldest_ns, run_start(&job->run));
    }
    struct run mark = new_mark(recorder, kind, (struct period){time_ns, time_ns});
    if (count > 0) {
        run_set_number(&mark, FIELD_MARK_COUNT, count);
        run_set_number(&mark, FIELD_OLDEST_START, oldest_ns);
    }
    add_mark(recorder, mark);
}

void marks_add_start(struct recorder *recorder, int64_t time_ns)
{
    struct run mark = new_mark(recorder, "start", (struct period){time_ns, time_ns});
    if (recorder->previous_ns == 0)
        run_borrow_text(&mark, FIELD_MARK_REASON, NEW_SPOOL);
    add_mark(recorder, mark);
}

void marks_add_stop(struct recorder *recorder)
{
    if (recorder->spool != NULL)
        mark_with_jobs(recorder, "stop", clock_wall());
}

static void mark_gap(struct recorder *recorder, struct period period, const char *reason)
{
    struct run mark = new_mark(recorder, "gap", period);
    run_borrow_text(&mark, FIELD_MARK_REASON, reason);
    /* Without a new checkpoint, as on a full disk, the next start finds a longer gap from then. */
    const char *id = run_text(&mark, FIELD_RECORD_ID);
    if (!recorder->table.is_replay && spool_holds(recorder->spool, id, period.since_ns)) {
        char *longer = alloc_format("%s-%lld", id, (long long)(period.until_ns / MILLISECOND));
        run_set_text(&mark, FIELD_RECORD_ID, longer);
        free(longer);
    }
    add_mark(recorder, mark);
}

/* For a source that cannot say what was lost: anything may have been, while no sample came. */
static void mark_missed_samples(struct recorder *recorder, struct period sample, bool rebooted)
{
    int64_t then_ns = recorder->previous_ns;
    int64_t length_ns = llabs(sample.since_ns - then_ns);
    if (recorder->gap_reason != NULL && recorder->min_gap_ns != INT64_MAX &&
        (rebooted || length_ns >= recorder->min_gap_ns))
        mark_gap(recorder,
                 (struct period){MIN(then_ns, sample.since_ns), MAX(then_ns, sample.since_ns)},
                 rebooted ? "reboot" : recorder->gap_reason);
    int64_t midnight_ns = sample.until_ns - sample.until_ns % DAY;
    if (then_ns < midnight_ns && length_ns <= recorder->max_interval_ns && !rebooted)
        mark_with_jobs(recorder, "midnight", midnight_ns);
}

static bool is_reason(const struct recorder *recorder, const char *reason)
{
    return recorder->gap_reason != NULL && strcmp(recorder->gap_reason, reason) == 0;
}

/* The outages after the one that ended then, or all if none did. */
static const char *outages_after(const char *outages, int64_t until_ns)
{
    struct period outage;
    for (const char *at = outages; scan_period(&at, &outage);) {
        if (outage.until_ns == until_ns)
            return at;
    }
    return outages;
}

static bool is_in_long_outage(const struct recorder *recorder, int64_t time_ns)
{
    struct period outage;
    for (const char *at = recorder->gaps.latest.outages; scan_period(&at, &outage);) {
        if (outage.since_ns <= time_ns && time_ns < outage.until_ns &&
            outage.until_ns - MAX(outage.since_ns, recorder->previous_ns) >
                recorder->max_interval_ns)
            return true;
    }
    return false;
}

/* The agent lists what has ended until `linger` is over, so a missed sample need lose nothing. */
static void mark_agent_losses(struct recorder *recorder, int64_t now_ns)
{
    const struct gaps *gaps = &recorder->gaps;
    int64_t then_ns = recorder->previous_ns;
    if (gaps->latest.dropped_ns != gaps->known_dropped_ns && gaps->latest.dropped_ns > then_ns)
        mark_gap(recorder, (struct period){then_ns, gaps->latest.dropped_ns},
                 is_reason(recorder, "pmcd") ? "pmcd" : "recorder");
    struct period outage;
    for (const char *at = outages_after(gaps->latest.outages, gaps->known_outage_ns);
         scan_period(&at, &outage);) {
        if (outage.until_ns > then_ns)
            mark_gap(recorder, (struct period){MAX(outage.since_ns, then_ns), outage.until_ns},
                     is_reason(recorder, "pmcd") ? "pmcd" : "agent");
    }
    for (int64_t midnight_ns = then_ns - then_ns % DAY + DAY; midnight_ns <= now_ns;
         midnight_ns += DAY) {
        if (!is_in_long_outage(recorder, midnight_ns))
            mark_with_jobs(recorder, "midnight", midnight_ns);
    }
}

void marks_add_for_sample(struct recorder *recorder, struct period sample, int64_t boot_ns)
{
    struct gaps *gaps = &recorder->gaps;
    int64_t then_ns = recorder->previous_ns;
    bool rebooted =
        is_reason(recorder, "reboot") || (recorder->gap_reason != NULL && then_ns < boot_ns);
    /* The agent's times cannot be compared with those from before the clock was set. */
    bool is_vouched = gaps->latest.outages != NULL && !rebooted &&
                      llabs(sample.since_ns - then_ns) <= MAX_VOUCHED_NS &&
                      (!gaps->clock_was_set || is_reason(recorder, "clock"));
    if (then_ns != 0 && is_vouched)
        mark_agent_losses(recorder, sample.until_ns);
    else if (then_ns != 0 && (!recorder->table.is_replay || sample.since_ns > then_ns))
        mark_missed_samples(recorder, sample, rebooted);

    struct period outage = {0};
    for (const char *at = gaps->latest.outages; at != NULL && scan_period(&at, &outage);)
        continue;
    *gaps = (struct gaps){.known_outage_ns = outage.until_ns,
                          .known_dropped_ns = gaps->latest.dropped_ns};
}
