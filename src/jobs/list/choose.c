#include "jobs/list/choose.h"

#include "jobs/cli/site.h"
#include "jobs/ledger/import_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/scan.h"
#include "jobs/message.h"
#include "jobs/model/billing.h"
#include "jobs/model/hash.h"
#include "jobs/model/json.h"
#include "jobs/report/find.h"
#include "jobs/scheduler/client.h"

#include <sys/param.h>
#include <unistd.h>

/* How long after a job's end the database is expected to have it. */
#define DATABASE_DELAY_NS HOUR

struct chooser {
    const struct list_query *query;
    struct list_rows *rows;
    struct name_list ledgers;
    uint32_t ledger; /* of the job at hand */
    struct {
        uint32_t ledger;
        int32_t day;
        int64_t asked_ns;
    } last_import;
};

static bool is_imported(int64_t end_ns, void *context)
{
    struct chooser *chooser = context;
    int32_t day = ledger_day_of(end_ns);
    if (chooser->last_import.day != day || chooser->last_import.ledger != chooser->ledger) {
        chooser->last_import.day = day;
        chooser->last_import.ledger = chooser->ledger;
        chooser->last_import.asked_ns =
            import_state_read(chooser->ledgers.names[chooser->ledger], day).asked_ns;
    }
    return chooser->last_import.asked_ns - DATABASE_DELAY_NS >= end_ns;
}

/* A job that never started is in the period for as long as it waited. */
static bool any_overlaps(struct run_list runs, struct period period)
{
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        if (run_overlaps(run, period) ||
            (!run_has_started(run) && run_number(run, FIELD_SUBMIT) < period.until_ns &&
             run_until(run) >= period.since_ns))
            return true;
    }
    return false;
}

static bool has_outcome(const struct summary *summary, const struct name_list *outcomes)
{
    for (size_t i = 0; i < outcomes->count; i++) {
        if (strcmp(summary_outcome(summary), outcomes->names[i]) == 0)
            return true;
    }
    return outcomes->count == 0;
}

static void consider_job(const struct job *job, void *context)
{
    struct chooser *chooser = context;
    const struct list_query *query = chooser->query;
    if (!any_overlaps(job->runs, query->period) &&
        !any_overlaps(job->scheduler_runs, query->period))
        return;
    chooser->ledger = job_first_run(job)->ledger;
    struct listed_job listed = {summary_of(job, false),
                                billing_disagreements(job, is_imported, chooser),
                                chooser->rows->layout->format};
    const struct run *facts = &listed.summary.facts;
    if (run_is_owned_by(facts, &query->users) &&
        run_is_among(facts, FIELD_ACCOUNT, &query->accounts) &&
        run_is_among(facts, FIELD_PARTITION, &query->partitions) &&
        has_outcome(&listed.summary, &query->outcomes) &&
        waste_passes(&query->min_wasted, &listed.summary.sum) &&
        (!query->only_disagreements || listed.disagreements != 0))
        list_rows_add(chooser->rows, &listed);
}

/* By id */

/* The ids can overlap, as 100 and 100_3 do. */
static void consider_once(struct chooser *chooser, const struct job *job, struct hash_table *seen)
{
    const char *id = run_text(job_first_run(job), FIELD_JOB);
    if (!hash_has_name(seen, id))
        consider_job(job, chooser);
    hash_intern(seen, id);
}

static bool choose_by_id(struct chooser *chooser)
{
    const struct list_query *query = chooser->query;
    struct hash_table seen = {0};
    bool has_all = true;
    for (size_t i = 0; i < query->ids.count; i++) {
        struct job_query question = {query->ids.names[i], query->period, .ledgers = query->ledgers,
                                     &(struct hosts){0},  query->config, .skips_steps = true};
        struct found_job found = {array_new()};
        bool is_found = find_job(&question, &found);
        if (is_found && found.member_count == 0)
            consider_once(chooser, &found.job, &seen);
        for (size_t member = 0; member < found.member_count; member++)
            consider_once(chooser, &found.members[member], &seen);
        find_add_ledger_problems(&found, true);
        find_print_problems(&found, true);
        found_job_free(&found);
        has_all &= is_found;
    }
    hash_free_with_items(&seen);
    return has_all;
}

/* By period */

/* For the jobs that have not ended, or that did since the last import. */
static struct run_list ask_scheduler(const struct list_query *query, const char *root)
{
    struct run_list runs = {0};
    struct period period = {query->period.since_ns,
                            MIN(query->period.until_ns, clock_wall() + SECOND)};
    int32_t first = import_first_day(root);
    if (first >= 0 && first <= ledger_day_of(period.since_ns)) {
        int32_t last = import_last_day(root);
        int64_t imported_ns = MIN(import_state_read(root, last).asked_ns, (last + 1) * DAY);
        period.since_ns = MAX(period.since_ns,
                              MIN(imported_ns - DATABASE_DELAY_NS, period.until_ns - 2 * SECOND));
    }
    if (period.since_ns >= period.until_ns)
        return runs;
    struct scheduler_query question = {.period = period,
                                       query->users,
                                       .cluster = query->config->cluster,
                                       SCHEDULER_PROMPT_TIMEOUT_NS,
                                       scheduler_collect,
                                       &runs};
    struct text error = {0};
    enum scheduler_status status = slurm_client.ask_database(&question, &error);
    if (status != SCHEDULER_ANSWERED)
        run_list_free(&runs);
    if (status != SCHEDULER_ANSWERED && status != SCHEDULER_ABSENT)
        message_print("%s. Only what the ledger has is listed", text_string(&error));
    text_free(&error);
    return runs;
}

static bool choose_by_period(struct chooser *chooser)
{
    const struct list_query *query = chooser->query;
    struct warnings warnings = {0};
    struct ledger_scan scan = {&chooser->ledgers,
                               query->period,
                               NULL,
                               consider_job,
                               chooser,
                               &warnings,
                               query->users.count > 0 ? &query->users : NULL};
    /* A login node may have no ledger at all, and the scheduler then answers alone. */
    bool is_sites = query->ledgers.count == 0;
    bool has_ledger =
        !is_sites || query->config->central != NULL || access(query->config->spool, F_OK) == 0;
    if (has_ledger && !ledger_scan_list_days(&scan))
        return false;
    if (is_sites)
        scan.more = ask_scheduler(query, chooser->ledgers.names[0]);
    ledger_scan_run(&scan);
    return warnings_print(&warnings);
}

bool list_choose(const struct list_query *query, struct list_rows *rows)
{
    char *sites = (char *)site_ledger(query->config);
    struct chooser chooser = {
        query, rows, query->ledgers.count > 0 ? query->ledgers : (struct name_list){&sites, 1},
        .last_import.day = -1};
    return query->ids.count > 0 ? choose_by_id(&chooser) : choose_by_period(&chooser);
}
