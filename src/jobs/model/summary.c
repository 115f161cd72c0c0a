#include "jobs/model/summary.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/text.h"
#include "jobs/model/json.h"

#include <math.h>
#include <sys/param.h>

enum { SUMMARY_VERSION = 1 };

static void set_flag(json_t *object, enum field field, bool value)
{
    json_object_set_new(object, fields[field].name, json_boolean(value));
}

/* 2^63 ns is only 107,000 CPU-days, which one job can use. */
static void set_figure(json_t *object, const struct sum *sum, enum field figure)
{
    if (sum_number(sum, figure) != UNKNOWN)
        object_set_integer(object, fields[figure].name, sum_number(sum, figure));
    else
        object_set_real(object, fields[figure].name, sum_real(sum, figure));
}

static double mean_watts(const struct run *run)
{
    return WATTS_PER_UJ_PER_NS * run_quotient(run, FIELD_ENERGY, FIELD_ENERGY_MEASURED);
}

static size_t count_running(struct run_list runs)
{
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++)
        count += run_is_running(runs.items[i]);
    return count;
}

static void set_times(json_t *object, struct run_list runs, double elapsed_s, bool is_complete)
{
    struct period extent = run_list_extent(runs);
    bool is_running = count_running(runs) > 0;
    object_set_text(object, "state", is_running ? "running" : "ended");
    object_set_time(object, "start", extent.since_ns);
    object_set_time(object, is_running ? "time" : "end", extent.until_ns);
    object_set_real(object, "elapsed_s", elapsed_s);
    set_flag(object, FIELD_COMPLETE, is_complete);
}

/* What is held, and not used up, is counted once for each host. */
static struct sum allocation_of(struct run_list attempt)
{
    struct sum held = {0};
    for (size_t i = 0; i < attempt.count; i++) {
        if (attempt_is_hosts_last(attempt, i))
            sum_add_run(&held, attempt.items[i]);
    }
    return held;
}

static void set_allocation(json_t *object, struct run_list attempt)
{
    struct sum held = allocation_of(attempt);
    object_set_integer(object, "nodes_reported", (int64_t)attempt_host_count(attempt));
    set_figure(object, &held, FIELD_CPUS_ALLOCATED);
    set_figure(object, &held, FIELD_GPUS_ALLOCATED);
}

/* The run that came nearest to its limit, or else that has the most of the first figure known. */
static const struct run *find_fullest(struct run_list runs)
{
    static const enum field order[] = {FIELD_MEMORY_NEEDED_PEAK, FIELD_MEMORY_PEAK,
                                       FIELD_MEMORY_LIMIT};
    const struct run *fullest = run_list_best(runs, run_memory_efficiency, 1);
    for (size_t i = 0; fullest == NULL && i < COUNT_OF(order); i++)
        fullest = run_list_highest(runs, order[i]);
    return fullest;
}

static void set_energy(json_t *object, struct run_list runs, const struct sum *sum)
{
    json_t *sources = object_new();
    struct text names = {0};
    double measured_s = 0;
    double all_s = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        all_s += run_elapsed_s(run);
        if (!run_has(run, FIELD_ENERGY))
            continue;
        int64_t measured_ns = run_number(run, FIELD_ENERGY_MEASURED);
        measured_s += measured_ns != UNKNOWN ? (double)measured_ns / SECOND : NAN;
        const char *source = run_text(run, FIELD_ENERGY_SOURCE);
        if (source != NULL && json_object_get(sources, source) == NULL) {
            json_object_set_new_nocheck(sources, source, json_true());
            text_append_format(&names, "%s%s", names.length > 0 ? "," : "", source);
        }
    }
    object_set_text(object, fields[FIELD_ENERGY_SOURCE].name, names.data);
    set_flag(object, FIELD_ENERGY_ESTIMATE, sum->jobs[FLAG_ENERGY_ESTIMATED] > 0);
    set_flag(object, FIELD_ENERGY_WHOLE_NODE, sum->jobs[FLAG_ENERGY_PERHAPS_OF_PARTS] == 0);
    object_set_real(object, "energy_coverage", measured_s > all_s ? 1 : measured_s / all_s);
    text_free(&names);
    json_decref(sources);
}

static void set_efficiencies(json_t *object, const struct sum *sum, const struct run *fullest)
{
    set_figure(object, sum, FIELD_CPU_ALLOCATED_TIME);
    object_set_real(object, "cpu_efficiency", sum_ratio(sum, RATIO_CPU));
    object_set_real(object, "memory_efficiency",
                    fullest != NULL ? run_memory_efficiency(fullest) : NAN);
    object_set_real(object, "gpu_utilization", sum_ratio(sum, RATIO_GPU));
}

static void set_figures(json_t *object, struct run_list runs, const struct sum *sum)
{
    const struct run *fullest = find_fullest(runs);
    object_set_text(object, fields[FIELD_CPUS_SOURCE].name, run_list_cpus_source(runs));
    object_set_text(object, "memory_host", fullest != NULL ? run_text(fullest, FIELD_HOST) : NULL);
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        const struct field_info *info = &fields[figure];
        if (info->use == USE_LEDGER && info->over_hosts == HOSTS_FULLEST && fullest != NULL)
            object_set_integer(object, info->name, run_number(fullest, figure));
        else if (info->use == USE_LEDGER && info->over_hosts != HOSTS_FULLEST &&
                 info->over_time != TIME_CONSTANT)
            set_figure(object, sum, figure);
    }
    set_efficiencies(object, sum, fullest);
    if (sum_has(sum, FIELD_ENERGY))
        set_energy(object, runs, sum);
}

static json_t *describe_run(const struct run *run)
{
    return run_to_json(run, fields_with_use(USE_LEDGER) | fields_with_use(USE_DETAIL));
}

static json_t *describe_hosts(struct run_list runs)
{
    json_t *hosts = array_new();
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        struct sum sum = sum_of_runs((struct run_list){&runs.items[i], 1});
        json_t *host = describe_run(run);
        object_set_integer(host, "attempt", run->attempt);
        object_set_text(host, "state", run_is_running(run) ? "running" : "ended");
        object_set_real(host, "elapsed_s", run_elapsed_s(run));
        set_efficiencies(host, &sum, run);
        object_set_real(host, "power_mean_w", mean_watts(run));
        json_array_append_new(hosts, host);
    }
    return hosts;
}

static json_t *describe_gpus(struct run_list runs)
{
    json_t *all = array_new();
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        for (size_t j = 0; j < run->gpus.count; j++) {
            const struct run *gpu = run->gpus.items[j];
            json_t *object = object_new();
            json_t *own = describe_run(gpu);
            object_set_text(object, "host", run_text(run, FIELD_HOST));
            object_set_integer(object, "attempt", run->attempt);
            json_object_update(object, own);
            object_set_real(object, "gpu_utilization",
                            run_quotient(gpu, FIELD_GPU_BUSY, FIELD_GPU_MEASURED));
            json_array_append_new(all, object);
            json_decref(own);
        }
    }
    return all;
}

static int compare_step_ids(const struct run *one, const struct run *other)
{
    int order = INDEX_ORDER(one->attempt, other->attempt);
    return order != 0 ? order : run_compare_text(one, other, FIELD_STEP);
}

/* One step of one attempt, on all its hosts. */
struct step {
    int64_t start_ns;
    struct run_list runs;
};

static int compare_steps(const void *left, const void *right)
{
    const struct step *one = left;
    const struct step *other = right;
    int order = INDEX_ORDER(one->start_ns, other->start_ns);
    return order != 0 ? order : compare_step_ids(one->runs.items[0], other->runs.items[0]);
}

static json_t *describe_steps(struct run_list runs)
{
    struct step *steps = alloc_zeroed(runs.count, sizeof *steps);
    size_t count = 0;
    for (size_t first = 0; first < runs.count; first += steps[count++].runs.count) {
        struct run_list own = run_list_group(runs, first, compare_step_ids);
        steps[count] = (struct step){run_list_extent(own).since_ns, own};
    }
    qsort(steps, count, sizeof *steps, compare_steps);

    json_t *all = array_new();
    for (const struct step *step = steps; step < steps + count; step++) {
        struct sum sum = sum_of_runs(step->runs);
        json_t *object = object_new();
        object_set_text(object, "step", run_text(step->runs.items[0], FIELD_STEP));
        object_set_integer(object, "attempt", step->runs.items[0]->attempt);
        set_times(object, step->runs, period_seconds(run_list_extent(step->runs)),
                  sum.jobs[FLAG_INCOMPLETE] == 0);
        set_allocation(object, step->runs);
        set_figures(object, step->runs, &sum);
        json_array_append_new(all, object);
    }
    free(steps);
    return all;
}

static void set_identity(json_t *object, const struct job *job)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if ((JOB_IDENTITY & FIELD_BIT(field)) != 0)
            run_set_member(object, job_source_of(job, field), field);
    }
}

/* The sum of each host's mean. */
static double attempt_watts(struct run_list attempt)
{
    double total = NAN;
    for (size_t i = 0; i < attempt.count; i++) {
        double watts = attempt_is_hosts_last(attempt, i) ? mean_watts(attempt.items[i]) : NAN;
        if (!isnan(watts))
            total = isnan(total) ? watts : total + watts;
    }
    return total;
}

/* That of the last attempt that has one. */
static void set_power(json_t *object, const struct job *job)
{
    for (size_t first = 0; first < job->runs.count;) {
        struct run_list attempt = job_attempt_at(job, first);
        object_set_real(object, "power_mean_w", attempt_watts(attempt));
        first += attempt.count;
    }
}

static void set_last_attempt(json_t *object, struct run_list last)
{
    object_set_integer(object, "attempt", last.items[0]->attempt);
    object_set_integer(object, "nodes", run_list_maximum(last, FIELD_NODES));
    set_allocation(object, last);
    object_set_integer(object, "nodes_running", (int64_t)count_running(last));
    if (count_running(last) > 0)
        return;
    object_set_integer(object, "exit_code", run_list_maximum(last, FIELD_EXIT_CODE));
    object_set_integer(object, "exit_signal", run_list_maximum(last, FIELD_EXIT_SIGNAL));
}

struct summary summary_of(const struct job *job, bool lacks_sources)
{
    struct run_list last = job_last_attempt(job);
    struct summary summary = {job, last, sum_of_runs(job->runs), allocation_of(last),
                              find_fullest(job->runs)};
    summary.is_running = count_running(job->runs) > 0;
    /* A host that did not answer may be one of the job's. */
    bool may_lack_nodes =
        lacks_sources && summary.is_running && run_list_maximum(last, FIELD_NODES) == UNKNOWN;
    summary.is_complete = summary.sum.jobs[FLAG_INCOMPLETE] == 0 && !may_lack_nodes;
    for (size_t first = 0; first < job->runs.count; summary.attempts++) {
        struct run_list attempt = job_attempt_at(job, first);
        summary.elapsed_s += period_seconds(run_list_extent(attempt));
        summary.is_complete &= !attempt_lacks_nodes(attempt);
        first += attempt.count;
    }
    return summary;
}

json_t *summary_to_json(const struct summary *summary, json_t *problems)
{
    const struct job *job = summary->job;
    json_t *object = object_new();
    object_set_integer(object, "version", SUMMARY_VERSION);
    set_identity(object, job);
    set_times(object, job->runs, summary->elapsed_s, summary->is_complete);
    set_power(object, job);
    object_set_integer(object, "attempts", summary->attempts);
    set_last_attempt(object, summary->last);
    set_figures(object, job->runs, &summary->sum);
    if (json_array_size(problems) > 0)
        json_object_set(object, "problems", problems);
    json_object_set_new(object, "advice", array_new());
    json_object_set_new(object, "gpus", describe_gpus(job->runs));
    json_object_set_new(object, "hosts", describe_hosts(job->runs));
    json_object_set_new(object, "steps", describe_steps(job->steps));
    return object;
}
