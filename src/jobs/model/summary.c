#include "jobs/model/summary.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/text.h"
#include "jobs/model/billing.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"
#include "jobs/model/outcome.h"
#include "jobs/model/programs.h"
#include "jobs/model/steps.h"
#include "jobs/model/waste.h"

#include <math.h>
#include <sys/param.h>

static void set_flag(json_t *object, enum field field, bool value)
{
    json_object_set_new(object, fields[field].name, json_boolean(value));
}

/* 2^63 ns is only 107,000 CPU-days, which one job can use. */
void summary_set_figure(json_t *object, const struct sum *sum, enum field figure)
{
    if (sum_number(sum, figure) != UNKNOWN)
        object_set_integer(object, fields[figure].name, sum_number(sum, figure));
    else
        object_set_real(object, fields[figure].name, sum_real(sum, figure));
}

void summary_set_lower_bounds(json_t *object, const struct sum *sum, bool lacks_runs)
{
    json_t *names = array_new();
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        const struct field_info *info = &fields[figure];
        bool is_used = info->use == USE_LEDGER && info->over_time == TIME_COUNTER;
        if ((sum_is_lower_bound(sum, figure) || (lacks_runs && is_used)) &&
            json_object_get(object, info->name) != NULL)
            array_add_text(names, "%s", info->name);
    }
    if (json_array_size(names) > 0)
        json_object_set(object, "lower_bounds", names);
    json_decref(names);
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

/* "running" if any run is, or else "suspended", "pending" or "ended". */
static const char *state_of(struct run_list runs, const struct run *scheduled)
{
    const char *state = scheduled != NULL && run_has(scheduled, FIELD_STATE)
                            ? run_text(scheduled, FIELD_STATE)
                            : "ended";
    bool is_running = false;
    for (size_t i = 0; i < runs.count; i++) {
        if (run_text_is(runs.items[i], FIELD_STATE, "running"))
            return "running";
        is_running |= run_is_running(runs.items[i]);
    }
    return is_running ? "suspended" : state;
}

static void set_span(struct run *facts, const char *state, struct period extent)
{
    run_borrow_text(facts, FIELD_STATE, state);
    run_set_number(facts, FIELD_START, extent.since_ns);
    run_set_number(facts, strcmp(state, "ended") == 0 ? FIELD_END : FIELD_TIME, extent.until_ns);
}

static void borrow(struct run *facts, const struct run *from, enum field field)
{
    facts->values[field] = from->values[field];
}

static const enum field exit_fields[] = {FIELD_EXIT_CODE, FIELD_EXIT_SIGNAL,
                                         FIELD_DERIVED_EXIT_CODE, FIELD_DERIVED_EXIT_SIGNAL};

/* From the scheduler's record, if there is one, or else from what the hooks told the nodes. */
static void set_ending(struct run *facts, struct run_list runs, const struct run *scheduled)
{
    if (!run_text_is(facts, FIELD_STATE, "ended") || (scheduled == NULL && runs.count == 0))
        return;
    borrow(facts, scheduled != NULL ? scheduled : runs.items[0], FIELD_OUTCOME);
    if (run_has(facts, FIELD_OUTCOME))
        run_borrow_text(facts, FIELD_OUTCOME_SOURCE, scheduled != NULL ? "scheduler" : "hook");
    for (size_t i = 0; i < COUNT_OF(exit_fields); i++)
        run_set_number(facts, exit_fields[i],
                       scheduled != NULL ? run_number(scheduled, exit_fields[i])
                                         : run_list_maximum(runs, exit_fields[i]));
    if (run_number(facts, FIELD_EXIT_SIGNAL) == SLURM_OOM_MARKER)
        run_set_number(facts, FIELD_EXIT_SIGNAL, 0);
    if (scheduled == NULL && run_number(facts, FIELD_EXIT_SIGNAL) == SLURM_NODE_FAIL_SIGNAL)
        run_set_number(facts, FIELD_EXIT_SIGNAL, UNKNOWN);
}

static void set_facts(json_t *object, const struct run *facts)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        run_set_member(object, facts, field);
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

/* What the nodes gave, or with no word from them, what the scheduler did. */
static void set_allocation(struct run *facts, const struct sum *held, const struct run *scheduled)
{
    static const enum field allocated[] = {FIELD_CPUS_ALLOCATED, FIELD_GPUS_ALLOCATED,
                                           FIELD_SHARDS_ALLOCATED};
    for (size_t i = 0; i < COUNT_OF(allocated); i++) {
        run_set_number(facts, allocated[i], sum_number(held, allocated[i]));
        if (scheduled != NULL && !run_has(facts, allocated[i]))
            borrow(facts, scheduled, allocated[i]);
    }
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
            text_list_add(&names, source);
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
    summary_set_figure(object, sum, FIELD_CPU_ALLOCATED_TIME);
    summary_set_figure(object, sum, FIELD_CPU_USABLE_TIME);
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
            summary_set_figure(object, sum, figure);
    }
    set_efficiencies(object, sum, fullest);
    if (sum_has(sum, FIELD_ENERGY))
        set_energy(object, runs, sum);
}

static json_t *describe_run(const struct run *run)
{
    return run_to_json(run, reported_fields());
}

static json_t *describe_hosts(struct run_list runs)
{
    json_t *hosts = array_new();
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        struct sum sum = sum_of_runs((struct run_list){&runs.items[i], 1});
        json_t *host = describe_run(run);
        object_set_integer(host, "attempt", run->attempt);
        object_set_text(host, "state", state_of((struct run_list){&runs.items[i], 1}, NULL));
        object_set_real(host, "elapsed_s", run_elapsed_s(run));
        set_efficiencies(host, &sum, run);
        object_set_real(host, "power_mean_w", mean_watts(run));
        summary_set_lower_bounds(host, &sum, false);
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
    struct run_list runs; /* the scheduler's come first, since they have no host */
};

static int compare_steps(const void *left, const void *right)
{
    const struct step *one = left;
    const struct step *other = right;
    int order = INDEX_ORDER(one->start_ns, other->start_ns);
    return order != 0 ? order : compare_step_ids(one->runs.items[0], other->runs.items[0]);
}

static json_t *describe_step(struct run_list all)
{
    const struct run *scheduled = NULL;
    struct run_list runs = {all.items, all.count};
    for (; runs.count > 0 && run_is_schedulers(runs.items[0]); runs.items++, runs.count--)
        scheduled = runs.items[0];
    /* The nodes' times are to the millisecond. */
    struct attempt timed = {.runs = runs.count > 0 ? runs : all};
    struct sum sum = sum_of_runs(runs);
    struct sum held = allocation_of(runs);
    struct run facts;
    run_init(&facts, RUN_STEP);
    borrow(&facts, all.items[0], FIELD_STEP);
    run_set_number(&facts, FIELD_ATTEMPT, all.items[0]->attempt);
    set_span(&facts, state_of(runs, runs.count > 0 ? NULL : scheduled),
             run_list_extent(timed.runs));
    run_set_number(&facts, FIELD_SUSPENDED, run_list_maximum(timed.runs, FIELD_SUSPENDED));
    run_set_number(&facts, FIELD_COMPLETE, runs.count > 0 && sum.jobs[FLAG_INCOMPLETE] == 0);
    set_allocation(&facts, &held, scheduled);
    if (scheduled != NULL) {
        borrow(&facts, scheduled, FIELD_NAME);
        if (run_has(scheduled, FIELD_END))
            set_ending(&facts, runs, scheduled);
    }
    json_t *object = object_new();
    set_facts(object, &facts);
    object_set_real(object, "elapsed_s", attempt_elapsed_s(timed));
    object_set_integer(object, "nodes_reported", (int64_t)attempt_host_count(runs));
    set_figures(object, runs, &sum);
    summary_set_lower_bounds(object, &sum, false);
    return object;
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
    for (const struct step *step = steps; step < steps + count; step++)
        json_array_append_new(all, describe_step(step->runs));
    free(steps);
    return all;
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
    for (struct attempt attempt = {0}; job_next_attempt(job, &attempt);)
        object_set_real(object, "power_mean_w", attempt_watts(attempt.runs));
}

static void add_part(struct run_part *part, struct attempt attempt, void *sum)
{
    (void)attempt;
    run_part_cut(part, (struct period){INT64_MIN, INT64_MAX});
    sum_add(sum, part);
}

/* Resizing counts as a submission too, but the job does not wait then. */
static void add_scheduler_times(struct summary *summary, struct period *extent)
{
    struct run_list runs = summary->job->scheduler_runs;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        double wait_s =
            period_seconds((struct period){run_number(run, FIELD_SUBMIT), run_start(run)});
        summary->wait_s = i == 0 ? wait_s : summary->wait_s + fmax(wait_s, 0);
        if (run_has_started(run) &&
            (extent->since_ns == UNKNOWN || run_start(run) < extent->since_ns))
            extent->since_ns = run_start(run);
        extent->until_ns = MAX(extent->until_ns, run_until(run));
    }
}

static void add_attempts(struct summary *summary)
{
    int64_t suspended_s = 0;
    for (struct attempt attempt = {0}; job_next_attempt(summary->job, &attempt);) {
        summary->attempts++;
        summary->elapsed_s += attempt_elapsed_s(attempt);
        suspended_s += attempt_suspended_s(attempt);
        summary->is_complete &=
            !attempt_lacks_nodes(attempt.runs) && !attempt_is_unrecorded(attempt);
    }
    run_set_number(&summary->facts, FIELD_SUSPENDED, suspended_s > 0 ? suspended_s : UNKNOWN);
}

static void set_request(struct summary *summary)
{
    static const enum field of_scheduler[] = {FIELD_TIME_LIMIT,     FIELD_TRES_BILLING,
                                              FIELD_CPUS_REQUESTED, FIELD_MEMORY_REQUESTED,
                                              FIELD_GPUS_REQUESTED, FIELD_SHARDS_REQUESTED};
    const struct job *job = summary->job;
    struct run *facts = &summary->facts;
    run_set_number(facts, FIELD_NODES, run_list_maximum(summary->last, FIELD_NODES));
    run_set_number(facts, FIELD_TIME_LIMIT, run_list_maximum(summary->last, FIELD_TIME_LIMIT));
    borrow(facts, job_source_of(job, FIELD_MEMORY_REQUESTED_PER), FIELD_MEMORY_REQUESTED_PER);
    borrow(facts, job_source_of(job, FIELD_MEMORY_REQUESTED_PER), FIELD_MEMORY_REQUESTED_EACH);
    borrow(facts, job_source_of(job, FIELD_CPU_OPTION), FIELD_CPU_OPTION);
    if (run_has(facts, FIELD_ARRAY))
        borrow(facts, job_source_of(job, FIELD_ARRAY_SIZE), FIELD_ARRAY_SIZE);
    if (job->scheduler_runs.count > 0)
        borrow(facts, job->scheduler_runs.items[0], FIELD_SUBMIT);
    for (size_t i = 0; i < COUNT_OF(of_scheduler) && summary->scheduled != NULL; i++)
        borrow(facts, summary->scheduled, of_scheduler[i]);
    /* A job that shrank had more nodes before. */
    const struct run *largest = run_list_highest(job_last_attempt(job).scheduler_runs, FIELD_NODES);
    if (largest != NULL) {
        borrow(facts, largest, FIELD_NODES);
        borrow(facts, largest, FIELD_NODE_LIST);
    }
}

static void set_whether_whole(struct summary *summary, enum field flag, enum field figure)
{
    if (sum_has(&summary->sum, figure))
        run_set_number(&summary->facts, flag,
                       summary->is_complete && !sum_is_lower_bound(&summary->sum, figure));
}

struct summary summary_of(const struct job *job, bool lacks_sources)
{
    struct attempt last = job_last_attempt(job);
    struct summary summary = {job,
                              last.runs,
                              attempt_scheduler_run(last),
                              .allocation = allocation_of(last.runs),
                              find_fullest(job->runs),
                              .wait_s = NAN};
    billing_visit_parts(job, 1, add_part, &summary.sum);
    struct run *facts = &summary.facts;
    run_init(facts, RUN_JOB);
    for (enum field field = 0; field < END_OF_RECORD; field++) {
        if (field_set_has(JOB_IDENTITY, field))
            borrow(facts, job_source_of(job, field), field);
    }
    run_borrow_text(facts, FIELD_ID, run_typed_id(facts));
    /* This is the record of a next attempt, if that never started. */
    const struct run *latest =
        summary.scheduled != NULL ? last.scheduler_runs.items[last.scheduler_runs.count - 1] : NULL;
    struct period extent = run_list_extent(job->runs);
    add_scheduler_times(&summary, &extent);
    set_span(facts, state_of(job->runs, latest), extent);
    set_ending(facts, last.runs, latest);
    set_request(&summary);
    set_allocation(facts, &summary.allocation, summary.scheduled);
    run_set_number(facts, FIELD_ATTEMPT, last.number);

    summary.is_running = run_is_running(facts);
    /* A host that did not answer may be one of the job's. */
    bool may_lack_nodes = lacks_sources && summary.is_running && !run_has(facts, FIELD_NODES);
    summary.is_complete = summary.sum.jobs[FLAG_INCOMPLETE] == 0 && !may_lack_nodes;
    add_attempts(&summary);
    run_set_number(facts, FIELD_COMPLETE, summary.is_complete);
    set_whether_whole(&summary, FIELD_FS_COMPLETE, FIELD_FS_READ);
    set_whether_whole(&summary, FIELD_OOM_KILLS_COMPLETE, FIELD_OOM_KILLS);
    /* A node knows only the first limit, which must have been raised if the job ran on beyond it.
     */
    if (summary.scheduled == NULL &&
        attempt_elapsed_s(last) >
            run_real(facts, FIELD_TIME_LIMIT) + (double)MAX_TIMEOUT_DELAY_NS / SECOND)
        run_set_number(facts, FIELD_TIME_LIMIT, UNKNOWN);
    bool has_limit = run_number(facts, FIELD_TIME_LIMIT) > 0 && run_has(facts, FIELD_START);
    summary.time_efficiency =
        has_limit ? attempt_elapsed_s(last) / run_real(facts, FIELD_TIME_LIMIT) : NAN;
    return summary;
}

const char *summary_outcome(const struct summary *summary)
{
    bool has_ended = run_text_is(&summary->facts, FIELD_STATE, "ended");
    return outcomes[outcome_position(
                        run_text(&summary->facts, has_ended ? FIELD_OUTCOME : FIELD_STATE))]
        .name;
}

double summary_memory_efficiency(const struct summary *summary)
{
    return summary->fullest != NULL ? run_memory_efficiency(summary->fullest) : NAN;
}

int64_t summary_cores(const struct summary *summary)
{
    int64_t cores = 0;
    for (size_t i = 0; i < summary->last.count; i++) {
        if (!run_has(summary->last.items[i], FIELD_CORES))
            return UNKNOWN;
        if (attempt_is_hosts_last(summary->last, i))
            cores += run_number(summary->last.items[i], FIELD_CORES);
    }
    return cores > 0 ? cores : UNKNOWN;
}

json_t *summary_to_flat_json(const struct summary *summary)
{
    json_t *object = object_new();
    set_facts(object, &summary->facts);
    object_set_real(object, "elapsed_s", summary->elapsed_s);
    object_set_real(object, "wait_s", summary->wait_s);
    object_set_real(object, "time_efficiency", summary->time_efficiency);
    set_power(object, summary->job);
    object_set_integer(object, "attempts", summary->attempts);
    object_set_integer(object, "nodes_reported", (int64_t)attempt_host_count(summary->last));
    object_set_integer(object, "nodes_running", (int64_t)count_running(summary->last));
    if (summary->scheduled != NULL)
        object_set_integer(object, "cpus_billed",
                           run_number(summary->scheduled, FIELD_CPUS_ALLOCATED));
    set_figures(object, summary->job->runs, &summary->sum);
    summary_set_figure(object, &summary->sum, FIELD_GPU_ALLOCATED_TIME);
    waste_set_members(object, &summary->sum);
    programs_set_members(object, summary->job->runs);
    object_set_integer(object, fields[FIELD_CORES].name, summary_cores(summary));
    const struct run *slowed = run_list_highest(summary->job->runs, FIELD_MEMORY_HIGH_HITS);
    if (slowed != NULL) {
        run_set_member(object, slowed, FIELD_MEMORY_HIGH);
        run_set_member(object, slowed, FIELD_MEMORY_HIGH_HITS);
    }
    summary_set_lower_bounds(object, &summary->sum, !summary->is_complete);
    return object;
}

static void set_what_steps_show(json_t *object, const struct summary *summary)
{
    /* A node that is missing may have run steps of its own. */
    if (summary->is_complete) {
        struct step_gaps gaps = steps_find_gaps(summary->job);
        object_set_real(object, "between_steps_s", gaps.between_s);
        object_set_real(object, "around_steps_s", gaps.around_s);
    }
    struct oom_cause cause = steps_find_oom_cause(summary->job);
    if (cause.ran_out != NULL) {
        object_set_text(object, "oom_step", run_text(cause.ran_out, FIELD_STEP));
        object_set_integer(object, "oom_limit_bytes",
                           run_number(cause.ran_out, FIELD_MEMORY_LIMIT));
    }
    if (cause.grew != NULL) {
        object_set_text(object, "oom_growth_step", run_text(cause.grew, FIELD_STEP));
        run_set_member(object, cause.grew, FIELD_OOM_GROWTH);
        run_set_member(object, cause.grew, FIELD_OOM_GROWTH_TIME);
    }
}

json_t *summary_to_json(const struct summary *summary, json_t *problems)
{
    const struct job *job = summary->job;
    json_t *object = object_new();
    json_t *flat = summary_to_flat_json(summary);
    object_set_integer(object, "version", SUMMARY_VERSION);
    json_object_update(object, flat);
    json_decref(flat);
    set_what_steps_show(object, summary);
    if (json_array_size(problems) > 0)
        json_object_set(object, "problems", problems);
    json_object_set_new(object, "advice", array_new());
    json_object_set_new(object, "gpus", describe_gpus(job->runs));
    json_object_set_new(object, "hosts", describe_hosts(job->runs));
    json_object_set_new(object, "steps", describe_steps(job->steps));
    return object;
}
