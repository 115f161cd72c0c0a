#include "jobs/top/sums.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/model/job.h"
#include "jobs/model/sum.h"

#include <sys/param.h>

/* Nodes that are all less busy than this are idle, not out of balance. */
#define MIN_LOAD 0.01

struct builder {
    const struct rows *parts;
    struct rows *sums;
    bool unheard;
    /* Of the sum being made. Totals count every part that is present, and levels the live ones. */
    struct run_list present;
    struct run_list live;
    struct run_list with_gpus;
    struct run_list steps;
};

static const struct row *part_of(const struct run *run)
{
    return CONTAINER_OF(run, const struct row, run);
}

/* A host has several parts if the job's cgroup went and came back. */
static void sort_parts(struct builder *builder, struct row *sum, struct run_list runs)
{
    bool is_open = !row_is_in_state(sum, "ended");
    bool is_host_missing = false;
    builder->present.count = builder->live.count = builder->with_gpus.count = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const struct row *part = part_of(runs.items[i]);
        bool is_missing = row_is_in_state(part, STATE_MISSING);
        bool is_last = attempt_is_hosts_last(runs, i);
        is_host_missing |= is_missing;
        if (is_last)
            ++*(is_host_missing ? &sum->spread.missing : &sum->spread.reported);
        is_host_missing &= !is_last;
        if (is_missing)
            continue;
        run_list_add(&builder->present, runs.items[i]);
        if (is_open ? row_is_in_state(part, "ended") : !is_last)
            continue;
        run_list_add(&builder->live, runs.items[i]);
        if (run_has(runs.items[i], FIELD_GPUS_LISTED))
            run_list_add(&builder->with_gpus, runs.items[i]);
    }
}

/*
 * A figure that some node lacks is a lower bound, which is marked; or unknown, if a part of it
 * would mislead. Returns whether there is such a bound.
 */
static bool set_figures(const struct builder *builder, struct row *sum)
{
    const field_set bounded =
        FIELD_SET(FIELD_MEMORY_NEEDED, FIELD_MEMORY_USAGE, FIELD_OOM_KILLS, FIELD_GPU_MEMORY_USED);
    bool has_bound = false;
    struct sum totals = sum_of_runs(builder->present);
    struct sum levels =
        builder->live.count == builder->present.count ? totals : sum_of_runs(builder->live);
    struct sum of_gpus = sum_of_runs(builder->with_gpus);
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        const struct sum *from = fields[figure].over_time == TIME_CONSTANT ? &levels : &totals;
        from = figure == FIELD_GPU_MEMORY_USED ? &of_gpus : from;
        bool is_bound =
            field_set_has(bounded, figure) && sum_has(from, figure) && !sum_is_whole(from, figure);
        if (field_is_figure(figure) && (is_bound || sum_is_whole(from, figure)))
            run_set_number(&sum->run, figure, sum_number(from, figure));
        has_bound |= is_bound;
    }
    run_set_number(&sum->run, FIELD_OOM_KILLS_COMPLETE,
                   totals.jobs[FLAG_KILLS_INCOMPLETE] > 0 ? 0 : UNKNOWN);
    if (run_has(&sum->run, FIELD_CPUS_ALLOCATED))
        run_borrow_text(&sum->run, FIELD_CPUS_SOURCE, run_list_cpus_source(builder->live));
    run_set_number(&sum->run, FIELD_ENERGY_ESTIMATE,
                   run_has(&sum->run, FIELD_ENERGY)
                       ? run_list_maximum(builder->present, FIELD_ENERGY_ESTIMATE)
                       : UNKNOWN);
    for (size_t i = 0; i < builder->present.count; i++) {
        sum->elapsed_ns = MAX(sum->elapsed_ns, part_of(builder->present.items[i])->elapsed_ns);
        sum->delay_ns = MAX(sum->delay_ns, part_of(builder->present.items[i])->delay_ns);
    }
    return has_bound;
}

/* Returns whether only some of the parts have a rate. */
static bool set_cpu_rates(struct run_list live, struct row *sum)
{
    size_t rated = 0;
    double cpus = 0;
    double load = 0;
    double highest_load = 0;
    for (size_t i = 0; i < live.count; i++) {
        const struct row *part = part_of(live.items[i]);
        if (isnan(part->cpus_used))
            continue;
        sum->cpus_used = (rated++ > 0 ? sum->cpus_used : 0) + part->cpus_used;
        cpus += run_real(&part->run, FIELD_CPUS_ALLOCATED);
        load += row_cpu_efficiency(part);
        highest_load = fmax(highest_load, row_cpu_efficiency(part));
    }
    sum->spread.cpu_efficiency = sum->cpus_used / cpus;
    sum->spread.imbalance =
        rated > 1 && highest_load >= MIN_LOAD ? fabs(1 - load / (double)rated / highest_load) : NAN;
    return rated > 0 && rated < live.count;
}

static void set_other_rates(const struct builder *builder, struct row *sum)
{
    sum->spread.memory_share = NAN;
    for (size_t i = 0; i < builder->live.count; i++) {
        const struct row *part = part_of(builder->live.items[i]);
        sum->watts = (i > 0 ? sum->watts : 0) + part->watts;
        sum->spread.memory_share = fmax(sum->spread.memory_share, row_memory_share(part));
    }
    int64_t gpus = 0;
    double busy = 0;
    for (size_t i = 0; i < builder->with_gpus.count; i++) {
        const struct row *part = part_of(builder->with_gpus.items[i]);
        gpus += run_number(&part->run, FIELD_GPUS_LISTED);
        busy += part->gpu_utilization * run_real(&part->run, FIELD_GPUS_LISTED);
    }
    run_set_number(&sum->run, FIELD_GPUS_LISTED, gpus > 0 ? gpus : UNKNOWN);
    sum->gpu_utilization = gpus > 0 ? busy / (double)gpus : NAN;
}

static bool lacks_nodes(const struct row *sum, bool unheard)
{
    if (sum->parent != NULL)
        return sum->spread.missing > 0 ||
               (lacks_nodes(sum->parent, unheard) && !run_text_is(&sum->run, FIELD_STEP, "batch"));
    if (run_has(&sum->run, FIELD_NODES))
        return sum->spread.reported < run_number(&sum->run, FIELD_NODES);
    return sum->spread.missing > 0 || unheard;
}

/* Of the runs of one attempt of a job or step, sorted by host. */
static struct row *add_sum(struct builder *builder, struct run_list runs, const struct row *parent)
{
    const struct row *liveliest = part_of(runs.items[0]);
    for (size_t i = 1; i < runs.count; i++) {
        if (row_state_rank(part_of(runs.items[i])) < row_state_rank(liveliest))
            liveliest = part_of(runs.items[i]);
    }
    struct row *sum = &builder->sums->items[builder->sums->count++];
    *sum = (struct row){run_view(&liveliest->run), parent, builder->sums->time_ns, .is_sum = true};
    row_forget_figures(sum);
    run_borrow_text(&sum->run, FIELD_HOST, NULL);
    run_borrow_text(&sum->run, FIELD_NAME,
                    run_text(job_source_of(&(struct job){runs}, FIELD_NAME), FIELD_NAME));
    run_set_number(&sum->run, FIELD_ATTEMPT, run_list_maximum(runs, FIELD_ATTEMPT));
    run_set_number(&sum->run, FIELD_NODES, run_list_maximum(runs, FIELD_NODES));
    run_set_number(&sum->run, FIELD_START, run_list_extent(runs).since_ns);
    run_set_number(&sum->run, FIELD_END,
                   row_is_in_state(sum, "ended") ? run_list_maximum(runs, FIELD_END) : UNKNOWN);

    sort_parts(builder, sum, runs);
    bool has_bound = set_figures(builder, sum);
    set_other_rates(builder, sum);
    sum->spread.partial =
        set_cpu_rates(builder->live, sum) || has_bound || lacks_nodes(sum, builder->unheard);
    /* A counter that fell and rose again would give its reader a false rate. */
    if (lacks_nodes(sum, builder->unheard)) {
        run_set_number(&sum->run, FIELD_CPU, UNKNOWN);
        run_set_number(&sum->run, FIELD_ENERGY, UNKNOWN);
        run_set_number(&sum->run, FIELD_ENERGY_ESTIMATE, UNKNOWN);
    }
    if (builder->live.count == 0)
        row_forget_figures(sum);
    return sum;
}

static int compare_step_ids(const struct run *one, const struct run *other)
{
    return strcmp(run_text(one, FIELD_STEP), run_text(other, FIELD_STEP));
}

/* The parts are in the order of their hosts. */
static int compare_steps(const struct run *one, const struct run *other)
{
    int order = compare_step_ids(one, other);
    return order != 0 ? order : INDEX_ORDER(one, other);
}

static void add_attempt(struct builder *builder, struct run_list attempt)
{
    const struct row *job = add_sum(builder, attempt, NULL);
    const struct row *end = builder->parts->items + builder->parts->count;
    builder->steps.count = 0;
    for (size_t i = 0; i < attempt.count; i++) {
        struct row *step = CONTAINER_OF(attempt.items[i], struct row, run) + 1;
        for (; step < end && step->parent != NULL; step++)
            run_list_add(&builder->steps, &step->run);
    }
    run_list_sort(builder->steps, compare_steps);
    for (size_t first = 0; first < builder->steps.count;) {
        struct run_list step = run_list_group(builder->steps, first, compare_step_ids);
        add_sum(builder, step, job);
        first += step.count;
    }
}

/*
 * A list of hosts can span clusters. A part that names none, and could be of either of two, is not
 * guessed at: it is joined as if from a ledger of its own.
 */
static void set_apart_unnamed(struct run_list runs)
{
    const char *cluster = NULL;
    bool has_several = false;
    for (size_t i = 0; i < runs.count; i++) {
        const char *own = run_text(runs.items[i], FIELD_CLUSTER);
        has_several |= cluster != NULL && own != NULL && strcmp(cluster, own) != 0;
        cluster = cluster != NULL ? cluster : own;
    }
    for (size_t i = 0; i < runs.count; i++)
        runs.items[i]->ledger = has_several && !run_has(runs.items[i], FIELD_CLUSTER);
}

static void add_id(struct builder *builder, struct run_list runs)
{
    set_apart_unnamed(runs);
    job_split(runs);
    for (size_t position = 0; position < runs.count;) {
        struct job job = job_join(job_runs_at(runs, position), NULL);
        for (struct attempt attempt = {0}; job_next_attempt(&job, &attempt);)
            add_attempt(builder, attempt.runs);
        position += job.runs.count;
    }
}

static int compare_ids(const struct run *one, const struct run *other)
{
    return strcmp(run_text(one, FIELD_JOB), run_text(other, FIELD_JOB));
}

void sums_build(struct rows *sums, struct rows *parts, bool unheard)
{
    *sums = *parts;
    sums->items = alloc_resized(NULL, parts->count, sizeof *sums->items);
    sums->count = 0;
    struct run_list jobs = {0};
    for (struct row *part = parts->items; part < parts->items + parts->count; part++) {
        /* Hosts' clocks differ, so what has not ended overlaps all that started later. */
        if (!row_is_in_state(part, "ended"))
            run_set_number(&part->run, FIELD_TIME, INT64_MAX / 2);
        if (part->parent == NULL)
            run_list_add(&jobs, &part->run);
    }
    run_list_sort(jobs, compare_ids);
    struct builder builder = {parts, sums, unheard};
    for (size_t first = 0; first < jobs.count;) {
        struct run_list runs = run_list_group(jobs, first, compare_ids);
        add_id(&builder, runs);
        first += runs.count;
    }
    free(jobs.items);
    free(builder.present.items);
    free(builder.live.items);
    free(builder.with_gpus.items);
    free(builder.steps.items);
}
