#include "jobs/model/whole.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/model/advice/advice.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"
#include "jobs/model/outcome.h"
#include "jobs/model/programs.h"
#include "jobs/model/waste.h"

#include <sys/param.h>

struct whole {
    bool is_array;
    json_t *members; /* each with its own advice */
    struct sum sum;
    struct run_list runs; /* the nodes', which it does not own */
    struct period extent;
    int64_t counts[OUTCOME_COUNT];
    int64_t size;       /* as an element was told, or UNKNOWN */
    int64_t incomplete; /* members with no figures, or not all */
    /* Of an array, whose elements share one request. */
    struct request_plan plan;
    json_t *findings; /* for each kind: how many elements had it, and the first that did */
};

/* The findings have no requests yet. */
static void tally_findings(json_t *kinds, const json_t *member)
{
    const json_t *own = json_object_get(member, "advice");
    for (size_t i = 0; i < json_array_size(own); i++) {
        const json_t *entry = json_array_get(own, i);
        json_t *tally = json_object_get(kinds, member_text(entry, "kind"));
        if (tally != NULL)
            object_set_integer(tally, "count", member_integer(tally, "count") + 1);
        else
            json_object_set_new(kinds, member_text(entry, "kind"),
                                json_pack("{si so ss}", "count", 1, "entry", json_deep_copy(entry),
                                          "id", member_text(member, "id")));
    }
}

static void add_member(struct whole *whole, const struct job *job)
{
    struct summary summary = summary_of(job, false);
    const struct run *facts = &summary.facts;
    json_t *member = summary_to_flat_json(&summary);
    json_object_set_new(member, "advice", array_new());
    struct request_plan plan = advice_find(&summary, member);
    tally_findings(whole->findings, member);
    if (json_array_size(whole->members) == 0)
        whole->plan = plan;
    else
        request_plan_merge(&whole->plan, &plan);
    request_plan_advise(&plan, json_object_get(member, "advice"));
    json_array_append_new(whole->members, member);

    for (size_t i = 0; i < job->runs.count; i++)
        run_list_add(&whole->runs, job->runs.items[i]);
    sum_add_amounts(&whole->sum, &summary.sum);
    whole->sum.jobs[FLAG_KILLS_INCOMPLETE] += summary.sum.jobs[FLAG_KILLS_INCOMPLETE];
    whole->counts[outcome_position(summary_outcome(&summary))] +=
        member_id_count(run_text(facts, FIELD_ARRAY));
    whole->size = MAX(whole->size, run_number(facts, FIELD_ARRAY_SIZE));
    whole->incomplete += !summary.is_complete;
    if (run_has(facts, FIELD_START))
        whole->extent.since_ns = MIN(whole->extent.since_ns, run_start(facts));
    whole->extent.until_ns = MAX(whole->extent.until_ns, run_until(facts));
}

static int64_t count_of(const struct whole *whole, const char *outcome)
{
    return whole->counts[outcome_position(outcome)];
}

static int64_t count_found(const struct whole *whole)
{
    int64_t found = 0;
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        found += whole->counts[i];
    return found;
}

/* The spread, and the worst */

static int compare_reals(const void *left, const void *right)
{
    return INDEX_ORDER(*(const double *)left, *(const double *)right);
}

/* A member that has not run to its end, or lacks figures, would pass for a small one. */
static bool is_comparable(const json_t *member, const char *name)
{
    bool is_time = strcmp(name, "elapsed_s") == 0 || strcmp(name, "wait_s") == 0;
    return member_is(member, "state", "ended") && json_object_get(member, "start") != NULL &&
           (is_time || member_is_true(member, "complete")) && member_number(member, name) >= 0;
}

static json_t *comparable_in(const json_t *members, const char *name)
{
    json_t *comparable = array_new();
    for (size_t i = 0; i < json_array_size(members); i++) {
        if (is_comparable(json_array_get(members, i), name))
            json_array_append(comparable, json_array_get(members, i));
    }
    return comparable;
}

static void add_spread(json_t *spreads, const json_t *members, const char *name)
{
    json_t *comparable = comparable_in(members, name);
    size_t count = json_array_size(comparable);
    double *values = alloc_zeroed(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = member_number(json_array_get(comparable, i), name);
    qsort(values, count, sizeof *values, compare_reals);
    if (count > 0) {
        json_t *spread = object_new();
        object_set_real(spread, "min", values[0]);
        object_set_real(spread, "median", (values[(count - 1) / 2] + values[count / 2]) / 2);
        object_set_real(spread, "max", values[count - 1]);
        object_set_integer(spread, "count", (int64_t)count);
        json_object_set_new(spreads, name, spread);
    }
    free(values);
    json_decref(comparable);
}

static void add_worst(json_t *worst, json_t *member, const char *reason)
{
    for (size_t i = 0; i < json_array_size(worst); i++) {
        if (member_is(json_array_get(worst, i), "id", member_text(member, "id")))
            return;
    }
    json_t *entry = alloc_checked(json_copy(member));
    object_set_text(entry, "reason", reason);
    json_array_append_new(worst, entry);
}

static json_t *find_worst(const json_t *members)
{
    enum { MAX_OF_AN_OUTCOME = 2, MAX_BY_OUTCOME = 4 };
    static const char *const bad_outcomes[] = {"out_of_memory", "failed", "timeout", "node_fail"};
    static const struct {
        const char *name;
        json_t *(*find)(const json_t *objects, const char *name);
        const char *reason;
    } extremes[] = {{"memory_needed_peak_bytes", array_highest, "most memory"},
                    {"elapsed_s", array_highest, "longest"},
                    {"cpu_efficiency", array_lowest, "least CPU use"}};
    json_t *worst = array_new();
    for (size_t kind = 0; kind < COUNT_OF(bad_outcomes); kind++) {
        size_t most = MIN(json_array_size(worst) + MAX_OF_AN_OUTCOME, MAX_BY_OUTCOME);
        for (size_t i = 0; i < json_array_size(members) && json_array_size(worst) < most; i++) {
            if (member_is(json_array_get(members, i), "outcome", bad_outcomes[kind]))
                add_worst(worst, json_array_get(members, i), "outcome");
        }
    }
    for (size_t i = 0; i < COUNT_OF(extremes); i++) {
        json_t *comparable = comparable_in(members, extremes[i].name);
        if (json_array_size(comparable) > 0)
            add_worst(worst, extremes[i].find(comparable, extremes[i].name), extremes[i].reason);
        json_decref(comparable);
    }
    return worst;
}

/* Advice */

static void add_advice(json_t *advice, json_t *own, const char *before)
{
    json_t *entry = alloc_checked(json_copy(own));
    char *text = alloc_format("%s%s", before, member_text(own, "text"));
    object_set_text(entry, "text", text);
    json_array_append_new(advice, entry);
    free(text);
}

/* Each component has a request of its own. */
static void advise_components(const struct whole *whole, json_t *advice)
{
    for (size_t i = 0; i < json_array_size(whole->members); i++) {
        const json_t *member = json_array_get(whole->members, i);
        const json_t *own = json_object_get(member, "advice");
        char *before = alloc_format("%s: ", member_text(member, "id"));
        for (size_t j = 0; j < json_array_size(own); j++)
            add_advice(advice, json_array_get(own, j), before);
        free(before);
    }
}

static void advise_elements(const struct whole *whole, json_t *advice)
{
    json_t *kinds = whole->findings;
    for (void *at = json_object_iter(kinds); at != NULL; at = json_object_iter_next(kinds, at)) {
        const json_t *tally = json_object_iter_value(at);
        const char *id = member_text(tally, "id");
        long long count = member_integer(tally, "count");
        char *before = count > 1 ? alloc_format("%lld elements, such as %s: ", count, id)
                                 : alloc_format("%s: ", id);
        add_advice(advice, json_object_get(tally, "entry"), before);
        free(before);
    }
    struct request_plan plan = whole->plan;
    /* An element with no record may have needed anything. */
    if (count_found(whole) < whole->size)
        request_plan_forbid_cuts(&plan);
    request_plan_advise(&plan, advice);
}

/* The reason of the first member that started, if no member was judged. */
static const char *find_no_verdict(const json_t *members)
{
    const char *reason = "not_started";
    for (size_t i = json_array_size(members); i-- > 0;) {
        const char *own = member_text(json_array_get(members, i), "no_verdict");
        if (own == NULL)
            return NULL;
        reason = strcmp(own, "not_started") != 0 ? own : reason;
    }
    return reason;
}

/* The object */

static void set_counts(json_t *object, const struct whole *whole)
{
    int64_t found = count_found(whole);
    json_t *counts = object_new();
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        object_set_integer(counts, outcomes[i].name,
                           whole->counts[i] > 0 ? whole->counts[i] : UNKNOWN);
    bool is_running = count_of(whole, "running") + count_of(whole, "suspended") > 0;
    bool has_ended = !is_running && count_of(whole, "pending") == 0;
    object_set_text(object, "state", has_ended ? "ended" : is_running ? "running" : "pending");
    object_set_time(object, "start",
                    whole->extent.since_ns < INT64_MAX ? whole->extent.since_ns : UNKNOWN);
    object_set_time(object, has_ended ? "end" : "time", whole->extent.until_ns);
    json_object_set_new(object, "complete",
                        json_boolean(whole->incomplete == 0 && found >= whole->size));
    object_set_integer(object, "jobs", found);
    object_set_integer(object, "jobs_missing", MAX(whole->size - found, 0));
    object_set_integer(object, "jobs_incomplete", whole->incomplete);
    json_object_set_new(object, "outcomes", counts);
}

static void set_figures(json_t *object, const struct whole *whole)
{
    static const enum field totals[] = {FIELD_CPU, FIELD_CPU_ALLOCATED_TIME, FIELD_CPU_USABLE_TIME,
                                        FIELD_GPU_ALLOCATED_TIME, FIELD_OOM_KILLS};
    static const char *const spread_names[] = {"elapsed_s",         "wait_s",
                                               "cpu_efficiency",    "memory_needed_peak_bytes",
                                               "memory_efficiency", "gpu_utilization"};
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        summary_set_figure(object, &whole->sum, totals[i]);
    object_set_real(object, "cpu_efficiency", sum_ratio(&whole->sum, RATIO_CPU));
    waste_set_members(object, &whole->sum);
    programs_set_members(object, whole->runs);
    summary_set_lower_bounds(object, &whole->sum,
                             whole->incomplete > 0 || count_found(whole) < whole->size);
    json_t *spreads = object_new();
    for (size_t i = 0; i < COUNT_OF(spread_names); i++)
        add_spread(spreads, whole->members, spread_names[i]);
    json_object_set_new(object, "spread", spreads);
}

json_t *whole_to_json(const char *id, const struct job *members, size_t count, json_t *problems)
{
    static const char *const empty_arrays[] = {"gpus", "hosts", "steps"};
    const field_set shared =
        field_set_without(JOB_IDENTITY, FIELD_SET(FIELD_JOB, FIELD_ARRAY, FIELD_HET));
    struct whole whole = {run_has(job_source_of(members, FIELD_ARRAY), FIELD_ARRAY), array_new(),
                          .extent = {INT64_MAX, UNKNOWN}, .size = UNKNOWN,
                          .findings = object_new()};
    for (size_t i = 0; i < count; i++)
        add_member(&whole, &members[i]);

    json_t *object = object_new();
    object_set_integer(object, "version", SUMMARY_VERSION);
    object_set_text(object, "whole", whole.is_array ? "array" : "het");
    object_set_text(object, "job", id);
    object_set_text(object, "id", id);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (field_set_has(shared, field))
            run_set_member(object, job_source_of(members, field), field);
    }
    set_counts(object, &whole);
    set_figures(object, &whole);
    if (json_array_size(problems) > 0)
        json_object_set(object, "problems", problems);
    json_t *advice = array_new();
    (whole.is_array ? advise_elements : advise_components)(&whole, advice);
    json_decref(whole.findings);
    free(whole.runs.items);
    json_object_set_new(object, "advice", advice);
    object_set_text(object, "no_verdict", find_no_verdict(whole.members));
    for (size_t i = 0; i < COUNT_OF(empty_arrays); i++)
        json_object_set_new(object, empty_arrays[i], array_new());
    json_object_set_new(object, "worst", find_worst(whole.members));
    json_object_set_new(object, "members", whole.members);
    return object;
}
