#include "jobs/top/sums.h"

#include "common/index.h"
#include "jobs/top/view.h"

#include <sys/param.h>

/* Nodes that are all less busy than this are idle, not out of balance. */
#define MIN_LOAD 0.01

/* A sum in the making. Totals count every part, and levels only those that have not ended. */
struct sum {
    struct row *row;
    int64_t live;
    int64_t rated;
    int64_t rated_cpus;
    double load;
    double highest_load;
    double gpu_busy;
    bool open; /* some part has not ended */

    /* A host's parts come together. It has several if the job's cgroup went and came back. */
    const char *host;
    bool host_reported;
    bool host_missing;
};

struct summer {
    const struct rows *parts;
    struct rows *rows;
    struct sum *sums;         /* in step with the rows */
    struct sum **sum_of_part; /* in step with the parts */
};

static bool texts_agree(const char *one, const char *other)
{
    return one == NULL || other == NULL || strcmp(one, other) == 0;
}

static bool numbers_agree(int64_t one, int64_t other)
{
    return one == UNKNOWN || other == UNKNOWN || one == other;
}

/* Of a part with the same id. A node may not know all of a job's details yet. */
static bool may_be_same_job(const struct sum *sum, const struct row *part)
{
    const struct row *row = sum->row;
    bool over_before = !sum->open && row->end_ns != UNKNOWN && part->start_ns > row->end_ns;
    bool began_after = part->end_ns != UNKNOWN && row->start_ns > part->end_ns;
    bool attempts_known = row->job.attempt != UNKNOWN && part->job.attempt != UNKNOWN;
    return texts_agree(row->job.cluster, part->job.cluster) &&
           numbers_agree(row->job.uid, part->job.uid) &&
           (attempts_known ? row->job.attempt == part->job.attempt : !over_before && !began_after);
}

static void learn_text(const char **known, const char *told)
{
    *known = *known != NULL ? *known : told;
}

static void learn_facts(struct row *row, const struct row *part)
{
    struct job_facts *known = &row->job;
    learn_text(&known->cluster, part->job.cluster);
    learn_text(&known->name, part->job.name);
    learn_text(&known->array, part->job.array);
    learn_text(&known->user, part->job.user);
    learn_text(&known->partition, part->job.partition);
    if (known->account == NULL) {
        known->account = part->job.account;
        known->account_source = part->job.account_source;
    }
    known->uid = MAX(known->uid, part->job.uid);
    known->attempt = MAX(known->attempt, part->job.attempt);
    row->nodes = MAX(row->nodes, part->nodes);
    if (view_state_rank(part) < view_state_rank(row))
        row->state = part->state;
    if (row->start_ns == UNKNOWN || (part->start_ns != UNKNOWN && part->start_ns < row->start_ns))
        row->start_ns = part->start_ns;
    row->end_ns = MAX(row->end_ns, part->end_ns);
}

static void add_totals(struct row *row, const struct row *part)
{
    row->elapsed_ns = MAX(row->elapsed_ns, part->elapsed_ns);
    row->delay_ns = MAX(row->delay_ns, part->delay_ns);
    row->cpu_ns = fetch_result_sum(row->cpu_ns, part->cpu_ns);
    row->oom_kills = fetch_result_sum(row->oom_kills, part->oom_kills);
    row->devices.energy_uj = fetch_result_sum(row->devices.energy_uj, part->devices.energy_uj);
    row->devices.energy_estimate = MAX(row->devices.energy_estimate, part->devices.energy_estimate);
}

static void add_rate(struct sum *sum, const struct row *part)
{
    double load = part->allocation.cpus > 0 ? row_cpu_efficiency(part) : NAN;
    sum->rated++;
    sum->rated_cpus = fetch_result_sum(sum->rated_cpus, part->allocation.cpus);
    sum->load += load;
    sum->highest_load = fmax(sum->highest_load, load);
    sum->row->cpus_used += part->cpus_used;
}

static void add_levels(struct sum *sum, const struct row *part)
{
    struct row *row = sum->row;
    sum->live++;
    if (!isnan(part->cpus_used))
        add_rate(sum, part);
    row->allocation.cpus = fetch_result_sum(row->allocation.cpus, part->allocation.cpus);
    row->allocation.source = MAX(row->allocation.source, part->allocation.source);
    row->needed_bytes = fetch_result_sum(row->needed_bytes, part->needed_bytes);
    row->usage_bytes = fetch_result_sum(row->usage_bytes, part->usage_bytes);
    row->limit_bytes = fetch_result_sum(row->limit_bytes, part->limit_bytes);
    row->spread.memory_share = fmax(row->spread.memory_share, row_memory_share(part));
    row->gpus = fetch_result_sum(row->gpus, part->gpus);

    struct devices *devices = &row->devices;
    devices->watts += part->devices.watts;
    if (part->devices.gpus > 0) {
        devices->gpus += part->devices.gpus;
        sum->gpu_busy += part->devices.gpu_utilization * (double)part->devices.gpus;
        devices->gpu_memory_bytes =
            fetch_result_sum(devices->gpu_memory_bytes, part->devices.gpu_memory_bytes);
    }
}

static struct sum *begin_sum(struct summer *summer, const struct row *part, const struct row *job)
{
    struct sum *sum = &summer->sums[summer->rows->count];
    *sum = (struct sum){.row = &summer->rows->items[summer->rows->count++]};
    *sum->row = (struct row){.job = part->job,
                             .id = part->id,
                             .step = part->step,
                             .state = part->state,
                             .start_ns = UNKNOWN,
                             .end_ns = UNKNOWN,
                             .elapsed_ns = UNKNOWN,
                             .nodes = UNKNOWN,
                             .delay_ns = UNKNOWN,
                             .devices.energy_estimate = UNKNOWN,
                             .is_sum = true,
                             .spread.memory_share = NAN,
                             .parent = job};
    return sum;
}

static void join(struct summer *summer, struct sum *sum, const struct row *part)
{
    summer->sum_of_part[part - summer->parts->items] = sum;
    learn_facts(sum->row, part);
    sum->open = sum->open || !row_is_in_state(part, "ended");
}

/* The parts that know most come first, so that the rest can be matched with them. */
static int compare_jobs(const void *left_item, const void *right_item)
{
    const struct row *left = *(const struct row *const *)left_item;
    const struct row *right = *(const struct row *const *)right_item;
    int order = strcmp(left->id, right->id);
    if (order == 0)
        order = INDEX_ORDER(left->job.cluster == NULL, right->job.cluster == NULL);
    if (order == 0)
        order = INDEX_ORDER(left->job.attempt == UNKNOWN, right->job.attempt == UNKNOWN);
    if (order == 0)
        order = INDEX_ORDER(left->start_ns, right->start_ns);
    return order != 0 ? order : INDEX_ORDER(left, right);
}

/* A part that could belong to either of two jobs is not guessed at: it joins others like it. */
static struct sum *find_job(struct sum *first, const struct sum *end, const struct row *part)
{
    struct sum *found = NULL;
    size_t matches = 0;
    for (struct sum *sum = first; sum < end; sum++) {
        if (!may_be_same_job(sum, part))
            continue;
        const struct job_facts *job = &sum->row->job;
        if ((job->cluster == NULL) == (part->job.cluster == NULL) &&
            job->attempt == part->job.attempt)
            return sum;
        found = sum;
        matches++;
    }
    return matches == 1 ? found : NULL;
}

static void match_jobs(struct summer *summer, const struct row **parts, size_t count)
{
    qsort(parts, count, sizeof(struct row *), compare_jobs);
    struct sum *first = summer->sums;
    for (size_t i = 0; i < count; i++) {
        struct sum *end = &summer->sums[summer->rows->count];
        if (i > 0 && strcmp(parts[i]->id, parts[i - 1]->id) != 0)
            first = end;
        struct sum *sum = find_job(first, end, parts[i]);
        join(summer, sum != NULL ? sum : begin_sum(summer, parts[i], NULL), parts[i]);
    }
}

static const struct row *summed_job(const struct summer *summer, const struct row *step)
{
    return summer->sum_of_part[step->parent - summer->parts->items]->row;
}

static int compare_steps(const void *left_item, const void *right_item, void *summer)
{
    const struct row *left = *(const struct row *const *)left_item;
    const struct row *right = *(const struct row *const *)right_item;
    int order = INDEX_ORDER(summed_job(summer, left), summed_job(summer, right));
    return order != 0 ? order : strcmp(left->step, right->step);
}

static void match_steps(struct summer *summer, const struct row **parts, size_t count)
{
    qsort_r(parts, count, sizeof(struct row *), compare_steps, summer);
    struct sum *sum = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_steps(&parts[i - 1], &parts[i], summer) != 0)
            sum = begin_sum(summer, parts[i], summed_job(summer, parts[i]));
        join(summer, sum, parts[i]);
        sum->row->job = sum->row->parent->job;
    }
}

static void count_host(struct sum *sum, bool is_missing)
{
    struct spread *spread = &sum->row->spread;
    if (is_missing && !sum->host_missing) {
        spread->missing++;
        spread->reported -= sum->host_reported ? 1 : 0;
    } else if (!is_missing && !sum->host_missing && !sum->host_reported) {
        spread->reported++;
    }
    *(is_missing ? &sum->host_missing : &sum->host_reported) = true;
}

static void add_part(struct sum *sum, const struct row *part)
{
    bool is_hosts_first = part->host == NULL || part->host != sum->host;
    if (is_hosts_first)
        sum->host_reported = sum->host_missing = false;
    sum->host = part->host;
    count_host(sum, row_is_in_state(part, STATE_MISSING));
    if (row_is_in_state(part, STATE_MISSING))
        return;
    add_totals(sum->row, part);
    if (sum->open ? !row_is_in_state(part, "ended") : is_hosts_first)
        add_levels(sum, part);
}

static bool lacks_nodes(const struct row *row, bool unheard)
{
    if (row->parent != NULL)
        return row->spread.missing > 0 ||
               (lacks_nodes(row->parent, unheard) && strcmp(row->step, "batch") != 0);
    if (row->nodes != UNKNOWN)
        return row->spread.reported < row->nodes;
    return row->spread.missing > 0 || unheard;
}

static void finish(const struct sum *sum, bool unheard)
{
    struct row *row = sum->row;
    struct devices *devices = &row->devices;
    struct spread *spread = &row->spread;
    spread->partial = lacks_nodes(row, unheard) || (sum->rated > 0 && sum->rated < sum->live);
    if (sum->open)
        row->end_ns = UNKNOWN;
    if (sum->rated == 0)
        row->cpus_used = NAN;
    spread->cpu_efficiency = sum->rated_cpus > 0 ? row->cpus_used / (double)sum->rated_cpus : NAN;
    spread->imbalance = sum->rated > 1 && sum->highest_load >= MIN_LOAD
                            ? fabs(1 - sum->load / (double)sum->rated / sum->highest_load)
                            : NAN;
    devices->gpu_utilization = devices->gpus > 0 ? sum->gpu_busy / (double)devices->gpus : NAN;
    if (devices->gpus == 0)
        devices->gpu_memory_bytes = UNKNOWN;
    /* A counter that fell and rose again would give its reader a false rate. */
    if (lacks_nodes(row, unheard))
        row->cpu_ns = devices->energy_uj = UNKNOWN;
    if (sum->live == 0)
        row_forget_figures(row);
    if (row->allocation.cpus == UNKNOWN)
        row->allocation.source = CPUS_UNKNOWN;
}

void sums_build(struct rows *sums, const struct rows *parts, bool unheard)
{
    *sums = *parts;
    sums->items = alloc_resized(NULL, parts->count, sizeof *sums->items);
    sums->count = 0;
    struct summer summer = {parts, sums, alloc_resized(NULL, parts->count, sizeof(struct sum)),
                            alloc_zeroed(parts->count, sizeof(struct sum *))};
    const struct row **order = alloc_zeroed(parts->count, sizeof(struct row *));
    size_t jobs = 0;
    size_t steps = 0;
    for (const struct row *part = parts->items; part < parts->items + parts->count; part++)
        order[part->parent == NULL ? jobs++ : parts->count - ++steps] = part;
    match_jobs(&summer, order, jobs);
    match_steps(&summer, order + jobs, steps);

    for (size_t i = 0; i < parts->count; i++)
        add_part(summer.sum_of_part[i], &parts->items[i]);
    for (size_t i = 0; i < sums->count; i++)
        finish(&summer.sums[i], unheard);
    free(order);
    free(summer.sums);
    free(summer.sum_of_part);
}
