#include "jobs/report/facts.h"

#include "common/alloc.h"
#include "jobs/output/writer.h"
#include "jobs/report/attempts.h"
#include "jobs/report/fields.h"
#include "jobs/report/totals.h"

#include <math.h>

enum { FACTS_VERSION = 1 };

json_t *facts_last_hosts(const json_t *hosts)
{
    size_t first = json_array_size(hosts) - 1;
    while (first > 0 &&
           attempts_compare(json_array_get(hosts, first - 1), json_array_get(hosts, first)) == 0)
        first--;
    return array_like(hosts, first, attempts_compare);
}

/* Other nodes can have a step's name for the job's. */
static const json_t *batch_host(const json_t *hosts, const json_t *steps)
{
    const json_t *batch = NULL;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        if (member_is(step, "step", "batch") && attempts_compare(step, batch) >= 0)
            batch = step;
    }
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        if (member_is(json_array_get(hosts, i), "host", member_text(batch, "host")))
            return json_array_get(hosts, i);
    }
    return NULL;
}

static void set_identity(json_t *facts, const json_t *hosts, const json_t *preferred)
{
    static const char *const fields[] = {"cluster", "scheduler", "job",  "array",
                                         "name",    "uid",       "user", "partition"};
    for (size_t field = 0; field < COUNT_OF(fields); field++) {
        for (size_t i = 0; i < json_array_size(hosts); i++)
            member_copy(facts, json_array_get(hosts, i), fields[field]);
        member_copy(facts, preferred, fields[field]);
    }
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (member_text(host, "account") == NULL || (member_is(facts, "account_source", "hook") &&
                                                     !member_is(host, "account_source", "hook")))
            continue;
        member_copy(facts, host, "account");
        member_copy(facts, host, "account_source");
    }
}

static void set_ending(json_t *facts, const json_t *last)
{
    int64_t running = 0;
    for (size_t i = 0; i < json_array_size(last); i++)
        running += facts_is_running(json_array_get(last, i));
    object_set_integer(facts, "nodes_running", running);
    if (running > 0)
        return;
    member_copy(facts, array_highest(last, "exit_code"), "exit_code");
    member_copy(facts, array_highest(last, "exit_signal"), "exit_signal");
}

static void set_power(json_t *facts, const json_t *hosts)
{
    double watts = NAN;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        double mean = member_number(host, "power_mean_w");
        bool again = member_compare(host, json_array_get(hosts, i + 1), "host") == 0;
        if (!isnan(mean) && !again)
            watts = isnan(watts) ? mean : watts + mean;
    }
    object_set_real(facts, "power_mean_w", watts);
}

static void join_attempts(json_t *facts, const json_t *hosts)
{
    double elapsed_s = 0;
    int64_t attempts = 0;
    for (size_t first = 0; first < json_array_size(hosts); attempts++) {
        json_t *runs = array_like(hosts, first, attempts_compare);
        json_t *attempt = object_new();
        totals_set_times(attempt, runs);
        totals_set_allocation(attempt, runs);
        elapsed_s += member_number(attempt, "elapsed_s");
        if (member_integer(attempt, "nodes_reported") <
            member_integer(array_highest(runs, "nodes"), "nodes"))
            json_object_set_new(facts, "complete", json_false());
        set_power(facts, runs);
        first += json_array_size(runs);
        json_decref(attempt);
        json_decref(runs);
    }
    json_object_del(facts, "elapsed_s");
    object_set_real(facts, "elapsed_s", elapsed_s);
    object_set_integer(facts, "attempts", attempts);
}

static int compare_step_ids(const json_t *left, const json_t *right)
{
    int order = attempts_compare(left, right);
    return order != 0 ? order : member_compare(left, right, "step");
}

static int compare_step_runs(const json_t *left, const json_t *right)
{
    int order = compare_step_ids(left, right);
    return order != 0 ? order : member_compare(left, right, "host");
}

static int compare_joined_steps(const json_t *left, const json_t *right)
{
    int order = attempts_compare_starts(left, right);
    return order != 0 ? order : compare_step_ids(left, right);
}

static json_t *join_steps(json_t *steps)
{
    json_t *joined = array_new();
    array_sort(steps, compare_step_runs);
    for (size_t first = 0; first < json_array_size(steps);) {
        json_t *runs = array_like(steps, first, compare_step_ids);
        json_t *step = object_new();
        member_copy(step, json_array_get(runs, 0), "step");
        member_copy(step, json_array_get(runs, 0), "attempt");
        totals_set_times(step, runs);
        totals_set_allocation(step, runs);
        totals_set_figures(step, runs);
        json_array_append_new(joined, step);
        first += json_array_size(runs);
        json_decref(runs);
    }
    array_sort(joined, compare_joined_steps);
    return joined;
}

static json_t *take_gpus(json_t *hosts)
{
    json_t *all = array_new();
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        json_t *host = json_array_get(hosts, i);
        const json_t *gpus = json_object_get(host, "gpus");
        for (size_t j = 0; j < json_array_size(gpus); j++) {
            json_t *gpu = object_new();
            member_copy(gpu, host, "host");
            member_copy(gpu, host, "attempt");
            json_object_update(gpu, json_array_get(gpus, j));
            object_set_real(gpu, "gpu_utilization",
                            member_number(gpu, "gpu_busy_ns") /
                                member_number(gpu, "gpu_measured_ns"));
            json_array_append_new(all, gpu);
        }
        json_object_del(host, "gpus");
    }
    return all;
}

json_t *facts_build(json_t *hosts, json_t *steps, json_t *problems)
{
    for (size_t i = 0; i < json_array_size(hosts); i++)
        totals_derive(json_array_get(hosts, i));
    for (size_t i = 0; i < json_array_size(steps); i++)
        totals_derive(json_array_get(steps, i));
    json_t *last = facts_last_hosts(hosts);

    json_t *facts = object_new();
    object_set_integer(facts, "version", FACTS_VERSION);
    set_identity(facts, hosts, batch_host(last, steps));
    totals_set_times(facts, hosts);
    join_attempts(facts, hosts);
    member_copy(facts, json_array_get(last, 0), "attempt");
    member_copy(facts, array_highest(last, "nodes"), "nodes");
    totals_set_allocation(facts, last);
    set_ending(facts, last);
    totals_set_figures(facts, hosts);
    json_decref(last);

    if (json_array_size(problems) > 0) {
        json_object_set(facts, "problems", problems);
        /* A host that did not answer may be one of the job's. */
        if (facts_is_running(facts) && member_integer(facts, "nodes") < 0)
            json_object_set_new(facts, "complete", json_false());
    }
    json_object_set_new(facts, "advice", array_new());
    json_object_set_new(facts, "gpus", take_gpus(hosts));
    json_object_set(facts, "hosts", hosts);
    json_object_set_new(facts, "steps", join_steps(steps));
    return facts;
}
