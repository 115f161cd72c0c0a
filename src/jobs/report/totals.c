#include "jobs/report/totals.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/text.h"
#include "jobs/output/writer.h"
#include "jobs/report/fields.h"

#include <math.h>
#include <string.h>

static const char *const summed_fields[] = {
    "cpu_ns",    "cpu_user_ns",   "cpu_system_ns",      "cpu_throttled_ns", "cpu_allocated_ns",
    "oom_kills", "io_read_bytes", "io_write_bytes",     "fs_read_bytes",    "fs_write_bytes",
    "energy_uj", "gpu_energy_uj", "energy_measured_ns", "gpu_busy_ns",      "gpu_measured_ns",
};

/* 2^63 ns is only 107,000 CPU-days, which one job can use. */
static void set_amount(json_t *record, const char *field, long double amount)
{
    if (amount < (long double)INT64_MAX)
        object_set_integer(record, field, (int64_t)amount);
    else
        object_set_real(record, field, (double)amount);
}

static void set_quotient(json_t *record, const char *name, const char *part, const char *of)
{
    object_set_real(record, name, member_number(record, part) / member_number(record, of));
}

static int64_t elapsed_ns(int64_t start_ns, int64_t until_ns)
{
    return start_ns >= 0 && until_ns >= start_ns ? until_ns - start_ns : -1;
}

void totals_derive(json_t *run)
{
    const double watts_per_uj_per_ns = 1000;
    if (member_text(run, "state") == NULL)
        object_set_text(run, "state", "ended");
    int64_t length_ns = elapsed_ns(facts_start_ns(run), facts_until_ns(run));
    int64_t cpus = member_integer(run, "cpus_allocated");
    if (length_ns >= 0)
        object_set_real(run, "elapsed_s", (double)length_ns / SECOND);
    if (length_ns >= 0 && cpus > 0)
        set_amount(run, "cpu_allocated_ns", (long double)length_ns * cpus);
    set_quotient(run, "cpu_efficiency", "cpu_ns", "cpu_allocated_ns");
    set_quotient(run, "memory_efficiency", "memory_needed_peak_bytes", "memory_limit_bytes");
    set_quotient(run, "gpu_utilization", "gpu_busy_ns", "gpu_measured_ns");
    object_set_real(run, "power_mean_w",
                    watts_per_uj_per_ns * member_number(run, "energy_uj") /
                        member_number(run, "energy_measured_ns"));
}

void totals_set_times(json_t *whole, const json_t *runs)
{
    int64_t start_ns = -1;
    int64_t until_ns = -1;
    bool running = false;
    bool complete = true;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        int64_t run_ns = facts_start_ns(run);
        if (run_ns >= 0 && (start_ns < 0 || run_ns < start_ns))
            start_ns = run_ns;
        run_ns = facts_until_ns(run);
        if (run_ns > until_ns)
            until_ns = run_ns;
        running |= facts_is_running(run);
        complete &= !member_is_false(run, "complete");
    }
    object_set_text(whole, "state", running ? "running" : "ended");
    object_set_time(whole, "start", start_ns);
    object_set_time(whole, running ? "time" : "end", until_ns);
    if (elapsed_ns(start_ns, until_ns) >= 0)
        object_set_real(whole, "elapsed_s", (double)(until_ns - start_ns) / SECOND);
    json_object_set_new(whole, "complete", json_boolean(complete));
}

void totals_set_sum(json_t *whole, const json_t *runs, const char *field)
{
    long double sum = 0;
    bool known = false;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        double number = member_number(run, field);
        if (isnan(number))
            continue;
        int64_t exact = member_integer(run, field);
        sum += exact >= 0 ? (long double)exact : number;
        known = true;
    }
    if (known)
        set_amount(whole, field, sum);
}

void totals_set_ratio(json_t *whole, const char *name, const json_t *runs, const char *part,
                      const char *of)
{
    double parts = 0;
    double wholes = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        double one_part = member_number(json_array_get(runs, i), part);
        double one_whole = member_number(json_array_get(runs, i), of);
        if (!isnan(one_part + one_whole)) {
            parts += one_part;
            wholes += one_whole;
        }
    }
    object_set_real(whole, name, parts / wholes);
}

void totals_set_allocation(json_t *whole, const json_t *runs)
{
    json_t *nodes = array_new();
    for (size_t i = 0; i < json_array_size(runs); i++) {
        if (member_compare(json_array_get(runs, i), json_array_get(runs, i + 1), "host") != 0 ||
            i + 1 == json_array_size(runs))
            json_array_append(nodes, json_array_get(runs, i));
    }
    object_set_integer(whole, "nodes_reported", (int64_t)json_array_size(nodes));
    totals_set_sum(whole, nodes, "cpus_allocated");
    totals_set_sum(whole, nodes, "gpus_allocated");
    json_decref(nodes);
}

/* The least exact of the sources. */
static void set_cpus_source(json_t *whole, const json_t *runs)
{
    static const char *const sources[] = {"hook", "cpuset", "node"};
    for (size_t source = 0; source < COUNT_OF(sources); source++) {
        for (size_t i = 0; i < json_array_size(runs); i++) {
            if (member_is(json_array_get(runs, i), "cpus_source", sources[source]))
                member_copy(whole, json_array_get(runs, i), "cpus_source");
        }
    }
}

static void set_memory(json_t *whole, const json_t *runs)
{
    static const char *const by_preference[] = {"memory_efficiency", "memory_needed_peak_bytes",
                                                "memory_peak_bytes", "memory_limit_bytes"};
    const json_t *fullest = NULL;
    for (size_t i = 0; i < COUNT_OF(by_preference) && fullest == NULL; i++)
        fullest = array_highest(runs, by_preference[i]);
    object_set_text(whole, "memory_host", member_text(fullest, "host"));
    for (size_t i = 0; i < COUNT_OF(by_preference); i++)
        member_copy(whole, fullest, by_preference[i]);
}

static void set_energy(json_t *whole, const json_t *runs)
{
    json_t *sources = object_new();
    struct text names = {0};
    bool estimate = false;
    bool whole_node = true;
    double measured_s = 0;
    double elapsed_s = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        elapsed_s += member_number(run, "elapsed_s");
        if (isnan(member_number(run, "energy_uj")))
            continue;
        measured_s += member_number(run, "energy_measured_ns") / SECOND;
        estimate |= member_is_true(run, "energy_estimate");
        whole_node &= member_is_true(run, "energy_whole_node");
        const char *source = member_text(run, "energy_source");
        if (source != NULL && json_object_get(sources, source) == NULL) {
            json_object_set_new(sources, source, json_true());
            text_append_format(&names, "%s%s", names.length > 0 ? "," : "", source);
        }
    }
    object_set_text(whole, "energy_source", names.data);
    json_object_set_new(whole, "energy_estimate", json_boolean(estimate));
    json_object_set_new(whole, "energy_whole_node", json_boolean(whole_node));
    object_set_real(whole, "energy_coverage", measured_s > elapsed_s ? 1 : measured_s / elapsed_s);
    text_free(&names);
    json_decref(sources);
}

void totals_set_figures(json_t *whole, const json_t *runs)
{
    set_cpus_source(whole, runs);
    for (size_t i = 0; i < COUNT_OF(summed_fields); i++)
        totals_set_sum(whole, runs, summed_fields[i]);
    totals_set_ratio(whole, "cpu_efficiency", runs, "cpu_ns", "cpu_allocated_ns");
    set_memory(whole, runs);
    totals_set_ratio(whole, "gpu_utilization", runs, "gpu_busy_ns", "gpu_measured_ns");
    member_copy(whole, array_highest(runs, "gpu_memory_peak_bytes"), "gpu_memory_peak_bytes");
    if (array_count_with(runs, "energy_uj") > 0)
        set_energy(whole, runs);
}
