#include "jobs/top/rows.h"

#include "common/alloc.h"
#include "jobs/model/job.h"

#include <sys/param.h>

#define MAX_SENSOR_INTERVAL_NS (10 * SECOND)
#define MIN_CPUS_OUTSIDE_JOBS 0.5

const struct field_metrics *rows_metrics(void)
{
    static struct field_metrics metrics;
    if (metrics.count > 0)
        return &metrics;
    field_set of_both = FIELD_SET(FIELD_STATE, FIELD_CPUS_ALLOCATED, FIELD_CPU, FIELD_MEMORY_NEEDED,
                                  FIELD_MEMORY_USAGE, FIELD_MEMORY_LIMIT, FIELD_OOM_KILLS);
    field_set of_jobs = FIELD_SET(FIELD_HOST, FIELD_PMCD_PID, FIELD_ATTEMPT, FIELD_NODES,
                                  FIELD_ENERGY, FIELD_ENERGY_MEASURED, FIELD_ENERGY_ESTIMATE,
                                  FIELD_GPUS_ALLOCATED, FIELD_GPU_BUSY, FIELD_GPU_MEASURED,
                                  FIELD_GPU_MEMORY_USED, FIELD_NODE_CPU, FIELD_NODE_JOBS_CPU);
    field_set identity =
        field_set_without(JOB_IDENTITY, FIELD_SET(FIELD_SCHEDULER, FIELD_HET, FIELD_QOS));
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (fields[field].column)
            field_set_put(&of_both, field, true);
    }
    field_metrics_init(&metrics, field_set_union(field_set_union(identity, of_jobs), of_both),
                       of_both);
    return &metrics;
}

const char *const row_states[STATE_COUNT] = {"running", "suspended",   "idle",
                                             "stale",   STATE_MISSING, "ended"};

int row_state_rank(const struct row *row)
{
    int rank = 0;
    while (rank < STATE_COUNT && !row_is_in_state(row, row_states[rank]))
        rank++;
    return rank;
}

void row_forget_figures(struct row *row)
{
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        if (field_is_figure(figure))
            run_set_number(&row->run, figure, UNKNOWN);
    }
    run_borrow_text(&row->run, FIELD_CPUS_SOURCE, NULL);
    run_set_number(&row->run, FIELD_GPUS_LISTED, UNKNOWN);
    run_set_number(&row->run, FIELD_ENERGY_ESTIMATE, UNKNOWN);
    row->elapsed_ns = row->delay_ns = UNKNOWN;
    row->cpus_used = row->watts = row->gpu_utilization = NAN;
}

double row_cpu_efficiency(const struct row *row)
{
    return row->is_sum ? row->spread.cpu_efficiency
                       : row->cpus_used / run_real(&row->run, FIELD_CPUS_ALLOCATED);
}

double row_memory_share(const struct row *row)
{
    return row->is_sum ? row->spread.memory_share
                       : run_quotient(&row->run, FIELD_MEMORY_NEEDED, FIELD_MEMORY_LIMIT);
}

/* Rates */

struct interval {
    const struct fetch_result *previous;
    const struct fetch_result *current;
    const struct held_rates *held;
    struct held_rates next;
};

static size_t metric_of(const struct run *run, enum field counter)
{
    return field_metrics_position(rows_metrics(), (enum owner)run->type, counter);
}

static int64_t growth(const struct interval *interval, const struct run *run, enum field counter)
{
    int64_t after = run_number(run, counter);
    if (after == UNKNOWN || interval->previous->connection != interval->current->connection)
        return UNKNOWN;
    int64_t before =
        fetch_result_integer(interval->previous, metric_of(run, counter), run->instance);
    return before != UNKNOWN && after >= before ? after - before : UNKNOWN;
}

/* A sensor's counter, over the time that its readings covered. */
static double sensor_rate(struct interval *interval, const struct run *run, enum field counter,
                          enum field measured)
{
    int64_t grown = growth(interval, run, counter);
    int64_t measured_ns = growth(interval, run, measured);
    int64_t now_ns = interval->current->answered_ns;
    if (grown == UNKNOWN || measured_ns == UNKNOWN)
        return NAN;
    struct held_rate rate = {metric_of(run, counter), run->instance, NAN};
    if (measured_ns > 0) {
        rate.rate = (double)grown / (double)measured_ns;
        rate.until_ns = now_ns + 3 * MIN(measured_ns, INT64_MAX / 8);
    }
    for (size_t i = 0; measured_ns == 0 && i < interval->held->count; i++) {
        const struct held_rate *held = &interval->held->items[i];
        if (held->metric == rate.metric && held->instance == rate.instance)
            rate = *held;
    }
    if (now_ns > rate.until_ns)
        return NAN;
    struct held_rates *next = &interval->next;
    next->items = alloc_room(next->items, &next->capacity, next->count + 1, sizeof rate);
    next->items[next->count++] = rate;
    return rate.rate;
}

/*
 * Readings cover whole sensor intervals, so the time that they cover can fall short by one, but by
 * no more.
 */
static bool had_outage(const struct interval *interval, const struct run *job)
{
    int64_t measured_ns = growth(interval, job, FIELD_ENERGY_MEASURED);
    int64_t elapsed_ns = interval->current->asked_ns - interval->previous->answered_ns;
    return measured_ns > 0 &&
           elapsed_ns - elapsed_ns / 10 - measured_ns > MIN(measured_ns, MAX_SENSOR_INTERVAL_NS);
}

static void set_rates(struct interval *interval, struct row *row)
{
    const struct run *run = &row->run;
    row->cpus_used = row->watts = row->gpu_utilization = NAN;
    if (row_is_in_state(row, "ended"))
        return;
    int64_t used_ns = growth(interval, run, FIELD_CPU);
    if (used_ns != UNKNOWN)
        row->cpus_used =
            fetch_result_rate(interval->previous, interval->current, (double)used_ns) / SECOND;
    row->watts =
        WATTS_PER_UJ_PER_NS * sensor_rate(interval, run, FIELD_ENERGY, FIELD_ENERGY_MEASURED);
    if (run->gpus.count == 0)
        return;
    double busy = 0;
    for (size_t i = 0; i < run->gpus.count; i++)
        busy += sensor_rate(interval, run->gpus.items[i], FIELD_GPU_BUSY, FIELD_GPU_MEASURED);
    row->gpu_utilization = busy / (double)run->gpus.count;
    /* The GPUs' energy goes on while the node's meter, and so the measured time, stands still. */
    if (had_outage(interval, run))
        row->watts = NAN;
}

static double node_cpus_used(const struct interval *interval, enum field counter)
{
    size_t metric = field_metrics_position(rows_metrics(), OWNER_NODE, counter);
    if (fetch_result_count(interval->current, metric) != 1)
        return NAN;
    int instance = fetch_result_instance(interval->current, metric, 0);
    int64_t before = fetch_result_integer(interval->previous, metric, instance);
    int64_t after = fetch_result_integer(interval->current, metric, instance);
    if (before == UNKNOWN || after < before ||
        interval->previous->connection != interval->current->connection)
        return NAN;
    return fetch_result_rate(interval->previous, interval->current, (double)(after - before)) /
           SECOND;
}

/* This takes two counters, where looking at each process would take thousands of reads. */
static double cpus_outside_jobs(const struct interval *interval, const struct rows *rows)
{
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        if (row->parent == NULL && row_is_in_state(row, "running") &&
            !run_has(&row->run, FIELD_CPU))
            return 0;
    }
    const struct fetch_result *previous = interval->previous;
    const struct fetch_result *current = interval->current;
    double in_jobs = node_cpus_used(interval, FIELD_NODE_JOBS_CPU);
    double outside = node_cpus_used(interval, FIELD_NODE_CPU) - in_jobs;
    /* The counters are read at different moments of a fetch, and interrupts take their share. */
    int64_t fetch_ns =
        MAX(previous->answered_ns - previous->asked_ns, current->answered_ns - current->asked_ns);
    double doubt = in_jobs * (0.01 + (double)fetch_ns /
                                         (double)MAX(current->asked_ns - previous->asked_ns, 1));
    return outside - doubt >= MIN_CPUS_OUTSIDE_JOBS ? outside : 0;
}

/* The rows */

static int64_t elapsed_ns(const struct row *row, int64_t now_ns)
{
    int64_t until_ns = row_is_in_state(row, "ended") ? run_number(&row->run, FIELD_END) : now_ns;
    if (run_start(&row->run) == UNKNOWN || until_ns == UNKNOWN)
        return UNKNOWN;
    return MAX(until_ns - run_start(&row->run), 0);
}

static struct run_list decode(const struct fetch_result *current, struct job_sample *sample)
{
    struct decoder *decoder = decoder_new(rows_metrics());
    decoder_begin(decoder, NULL);
    decoder_add(decoder, current, NULL);
    const struct run *node = decoder_node(decoder);
    sample->host_name = run_has(node, FIELD_HOST) ? alloc_string(run_text(node, FIELD_HOST)) : NULL;
    sample->pmcd_pid = run_number(node, FIELD_PMCD_PID);
    sample->rows.node_cpus = decoder_node_cpus(node);
    struct run_list runs = {0};
    decoder_finish(decoder, &runs);
    return runs;
}

struct job_sample *rows_build(const struct fetch_result *previous,
                              const struct fetch_result *current, struct held_rates *held)
{
    struct job_sample *sample = alloc_zeroed(1, sizeof *sample);
    struct run_list runs = decode(current, sample);
    sample->head.connection = current->connection;
    sample->rows.time_ns = current->time_ns;
    sample->rows.items = alloc_resized(NULL, runs.count, sizeof(struct row));
    sample->rows.count = runs.count;

    struct interval interval = {previous, current, held};
    const struct row *job = NULL;
    for (size_t i = 0; i < runs.count; i++) {
        struct row *row = &sample->rows.items[i];
        *row = (struct row){*runs.items[i], runs.items[i]->type == RUN_STEP ? job : NULL};
        free(runs.items[i]);
        job = row_job(row);
        row->elapsed_ns = elapsed_ns(row, current->time_ns);
        set_rates(&interval, row);
    }
    sample->cpus_outside_jobs = cpus_outside_jobs(&interval, &sample->rows);
    free(runs.items);
    free(held->items);
    *held = interval.next;
    return sample;
}

void rows_free_sample(struct job_sample *sample)
{
    for (size_t i = 0; i < sample->rows.count; i++)
        run_clear(&sample->rows.items[i].run);
    rows_free(&sample->rows);
    free(sample->host_name);
    free(sample);
}

void rows_free(struct rows *rows)
{
    free(rows->items);
    *rows = (struct rows){0};
}
