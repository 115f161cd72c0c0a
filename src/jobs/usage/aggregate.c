#include "jobs/usage/aggregate.h"

#include "jobs/ledger/layout.h"
#include "jobs/ledger/scan.h"
#include "jobs/ledger/served.h"
#include "jobs/model/billing.h"
#include "jobs/model/outcome.h"
#include "jobs/model/programs.h"
#include "jobs/usage/coverage.h"

#include <stdio.h>
#include <sys/param.h>

static void intern(struct aggregate *aggregate, struct run *run, enum field field, const char *text)
{
    run_borrow_text(run, field, hash_intern(&aggregate->names, text));
}

/* Rows and nodes are looked up by the addresses of their names. */
static void note_record(struct run *run, int32_t day, void *context)
{
    struct aggregate *aggregate = context;
    for (size_t key = 0; key < FIELD_KEY_COUNT; key++) {
        if (key != KEY_OUTCOME && key != KEY_PROGRAM)
            intern(aggregate, run, row_keys[key].field, run_text(run, row_keys[key].field));
    }
    coverage_note(aggregate->coverage, run, day);
}

/* Only the join settles these two. */
static void name_user_and_outcome(struct aggregate *aggregate, struct run_list runs)
{
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = runs.items[i];
        if (run_has(run, FIELD_OUTCOME))
            run_borrow_text(run, FIELD_OUTCOME,
                            outcomes[outcome_position(run_text(run, FIELD_OUTCOME))].name);
        if (run_has(run, FIELD_USER) || !run_has(run, FIELD_UID))
            continue;
        char digits[24];
        snprintf(digits, sizeof digits, "%lld", (long long)run_number(run, FIELD_UID));
        intern(aggregate, run, FIELD_USER, digits);
    }
}

/* All of a job counts for its main program, the scheduler's bill included. */
static void name_program(struct aggregate *aggregate, const struct job *job)
{
    struct programs programs = programs_of_runs(job->runs);
    const char *name = hash_intern(&aggregate->names, programs_main(&programs, job->runs));
    for (size_t i = 0; i < job->runs.count; i++)
        run_borrow_text(job->runs.items[i], FIELD_PROGRAM, name);
    for (size_t i = 0; i < job->scheduler_runs.count; i++)
        run_borrow_text(job->scheduler_runs.items[i], FIELD_PROGRAM, name);
    programs_free(&programs);
}

static bool is_asked_for(const struct usage_query *query, const struct run *run)
{
    return run_overlaps(run, query->period) && run_is_owned_by(run, &query->users) &&
           run_is_among(run, FIELD_ACCOUNT, &query->accounts) &&
           run_is_among(run, FIELD_PARTITION, &query->partitions);
}

static void count_on_host(struct run *piece, const struct run_part *whole, void *context)
{
    struct aggregate *aggregate = context;
    intern(aggregate, piece, FIELD_HOST, run_text(piece, FIELD_HOST));
    struct run_part part = {piece, whole->job, whole->flags};
    run_part_cut(&part, whole->period);
    breakdown_add(&aggregate->rows, &part);
}

static void count_part(struct run_part *part, struct attempt attempt, void *context)
{
    struct aggregate *aggregate = context;
    const struct usage_query *query = aggregate->query;
    if (!is_asked_for(query, part->run))
        return;
    run_part_cut(part, query->period);
    struct period *extent = &aggregate->extent;
    extent->since_ns = MIN(extent->since_ns, part->period.since_ns);
    extent->until_ns = MAX(extent->until_ns, part->period.until_ns);
    sum_add(&aggregate->total, part);
    if (aggregate->is_by_host && run_is_schedulers(part->run))
        billing_visit_hosts(part, attempt, count_on_host, aggregate);
    else if (query->wants_rows)
        breakdown_add(&aggregate->rows, part);
    if (!query->wants_overview)
        return;
    sum_add(&aggregate->own, part);
    for (size_t i = 0; i < OVERVIEW_COUNT; i++)
        breakdown_add(&aggregate->overviews[i], part);
}

static void describe_job(struct wasteful_job *wasteful, const struct job *job)
{
    run_init(&wasteful->identity, RUN_JOB);
    run_copy_field(&wasteful->identity, job_first_run(job), FIELD_START);
    run_copy_field(&wasteful->identity, job_first_run(job), FIELD_PROGRAM);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (field_set_has(JOB_IDENTITY, field))
            run_copy_field(&wasteful->identity, job_source_of(job, field), field);
    }
    struct hash_table hosts = {0};
    for (size_t i = 0; i < job->runs.count; i++)
        hash_intern(&hosts, run_text(job->runs.items[i], FIELD_HOST));
    wasteful->host_count = hosts.count;
    hash_free_with_items(&hosts);
}

static void rank_by_waste(struct aggregate *aggregate, const struct job *job, enum waste waste)
{
    struct wasteful_jobs *jobs = &aggregate->wasteful[waste];
    struct wasteful_job *ranked = jobs->items;
    amount wasted = sum_amount(&aggregate->own, wastes[waste].figure);
    size_t place = jobs->count;
    while (place > 0 && sum_amount(&ranked[place - 1].sum, wastes[waste].figure) < wasted)
        place--;
    if (wasted == 0 || place == MAX_WASTEFUL_JOBS)
        return;
    if (jobs->count == MAX_WASTEFUL_JOBS)
        run_clear(&ranked[--jobs->count].identity);
    memmove(&ranked[place + 1], &ranked[place], (jobs->count++ - place) * sizeof *ranked);
    ranked[place].sum = aggregate->own;
    ranked[place].serial = aggregate->job_count;
    name_program(aggregate, job);
    describe_job(&ranked[place], job);
}

static void count_job(const struct job *job, void *context)
{
    struct aggregate *aggregate = context;
    name_user_and_outcome(aggregate, job->runs);
    name_user_and_outcome(aggregate, job->scheduler_runs);
    if (aggregate->is_by_program)
        name_program(aggregate, job);
    billing_visit_parts(job, ++aggregate->job_count, count_part, aggregate);
    if (aggregate->query->wants_overview) {
        for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
            rank_by_waste(aggregate, job, waste);
        aggregate->own = (struct sum){0};
    }
}

/* As fine as a chart can show. */
static enum row_key chart_step(const struct ledger_scan *scan)
{
    if (scan->day_count == 0)
        return KEY_DAY;
    int32_t first = MAX(ledger_day_of(scan->period.since_ns), scan->days[scan->day_count - 1]);
    int32_t last = MIN(ledger_day_of(scan->period.until_ns), scan->days[0]);
    if (last - first <= 120)
        return KEY_DAY;
    return last - first <= 731 ? KEY_WEEK : KEY_MONTH;
}

static void prepare_overviews(struct aggregate *aggregate, enum row_key step)
{
    const struct key_list keys[OVERVIEW_COUNT] = {
        [OVERVIEW_CLUSTERS] = {1, {KEY_CLUSTER}},
        [OVERVIEW_USERS] = {1, {KEY_USER}},
        [OVERVIEW_ACCOUNTS] = {1, {KEY_ACCOUNT}},
        [OVERVIEW_TIME] = {1, {step}},
        [OVERVIEW_USERS_IN_TIME] = {2, {step, KEY_USER}},
        [OVERVIEW_ACCOUNTS_IN_TIME] = {2, {step, KEY_ACCOUNT}},
    };
    for (size_t i = 0; i < OVERVIEW_COUNT; i++)
        breakdown_init(&aggregate->overviews[i], keys[i]);
}

bool aggregate_run(struct aggregate *aggregate, const struct usage_query *query)
{
    *aggregate = (struct aggregate){query, .extent = {INT64_MAX, 0}};
    struct ledger_scan scan = {&query->ledgers, query->period, note_record,
                               count_job,       aggregate,     &aggregate->warnings};
    if (!ledger_scan_list_days(&scan))
        return false;
    struct coverage coverage = {&query->ledgers, query->period, clock_wall()};
    aggregate->coverage = &coverage;
    breakdown_init(&aggregate->rows, query->by);
    for (size_t i = 0; i < query->by.count; i++) {
        aggregate->is_by_host |= query->by.keys[i] == KEY_HOST;
        aggregate->is_by_program |= query->by.keys[i] == KEY_PROGRAM;
    }
    prepare_overviews(aggregate, chart_step(&scan));
    ledger_scan_run(&scan);
    aggregate->coverage = NULL;
    /* One user's records cannot show whether a node was silent. */
    struct warnings of_nodes = {0};
    coverage_finish(&coverage, served_was_used() ? &of_nodes : &aggregate->warnings);
    warnings_free(&of_nodes);
    if (served_was_used())
        warnings_add(&aggregate->warnings, WARNING_PRIVATE,
                     "the ledger is private: only your own jobs are counted, and it is not checked "
                     "for gaps");
    warnings_finish(&aggregate->warnings);
    return true;
}

void aggregate_free(struct aggregate *aggregate)
{
    breakdown_free(&aggregate->rows);
    for (size_t i = 0; i < OVERVIEW_COUNT; i++)
        breakdown_free(&aggregate->overviews[i]);
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        for (size_t i = 0; i < aggregate->wasteful[waste].count; i++)
            run_clear(&aggregate->wasteful[waste].items[i].identity);
    }
    warnings_free(&aggregate->warnings);
    hash_free_with_items(&aggregate->names);
}

struct period aggregate_period(const struct aggregate *aggregate)
{
    struct period period = aggregate->query->period;
    bool has_jobs = aggregate->total.jobs[FLAG_ANY] > 0;
    if (period.since_ns == 0 && has_jobs)
        period.since_ns = aggregate->extent.since_ns;
    if (period.until_ns == INT64_MAX && has_jobs)
        period.until_ns = aggregate->extent.until_ns;
    return period;
}
