/* Advice on CPUs. Of the causes of low use, only the most exact that the data shows is given. */
#include "common/clock.h"
#include "jobs/report/facts.h"
#include "jobs/report/fields.h"
#include "jobs/report/verdicts.h"

#include <math.h>

/* In CPUs kept busy. */
static const double idle_cpus = 0.05;
static const double least_of_one_cpu = 0.85;
static const double most_of_one_cpu = 1.1;
static const double working_node_cpus = 0.5;

/* Shares, of the job's CPU time, elapsed time or allocation. */
static const double one_core_share = 0.9;
static const double queueing_share = 0.5;
static const double throttled_share = 0.1;
static const double low_efficiency = 0.65;
static const double lagging_share = 0.5;
static const double gpu_in_use = 0.01;

static double cpus_used(const json_t *run)
{
    return member_number(run, "cpu_ns") / SECOND / member_number(run, "elapsed_s");
}

static bool is_idle(const json_t *facts)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        if (!(cpus_used(json_array_get(hosts, i)) < idle_cpus))
            return false;
    }
    return true;
}

/* The number of the one CPU that did nearly all of a host's work, and was kept busy by it. */
static const char *sole_cpu(const json_t *host)
{
    if (member_integer(host, "cpus_allocated") < 2)
        return NULL;
    const char *cpu = NULL;
    json_t *time = NULL;
    json_object_foreach(json_object_get(host, "percpu_ns"), cpu, time)
    {
        double used_ns = json_number_value(time);
        if (used_ns >= one_core_share * member_number(host, "cpu_ns") &&
            used_ns >= least_of_one_cpu * member_number(host, "elapsed_s") * SECOND)
            return cpu;
    }
    return NULL;
}

static double queueing(const json_t *host)
{
    return member_number(host, "cpu_pressure_ns") / SECOND / member_number(host, "elapsed_s");
}

/* One task never waits for a CPU that it has to itself: only several do. */
static bool advise_piled(json_t *facts)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (sole_cpu(host) != NULL && queueing(host) >= queueing_share) {
            verdict_add(facts, "piled",
                        "Tasks queued for CPU %s of %s, and left the other %.0f unused. Check how "
                        "they are bound: the launcher's options, OMP_PROC_BIND and taskset.",
                        sole_cpu(host), verdict_host(host),
                        member_number(host, "cpus_allocated") - 1);
            return true;
        }
    }
    return false;
}

/* A scheduler that counts threads as CPUs gives two to a job that asks for one core. */
static const char *thread_caveat(const json_t *run)
{
    return member_integer(run, "cpus_allocated") == 2
               ? " If the two CPUs are threads of one core, it can ask for no less."
               : "";
}

static double most_cpus_used(const json_t *facts)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    double most = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++)
        most = fmax(most, cpus_used(json_array_get(hosts, i)));
    return most;
}

/* With no figure for pressure, tasks piled on a core look like one task that stays on it. */
static bool advise_one_core(json_t *facts)
{
    /* Beside nodes that work in parallel, one busy CPU is most likely their manager. */
    if (most_cpus_used(facts) > most_of_one_cpu)
        return false;
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (sole_cpu(host) != NULL && isnan(queueing(host))) {
            verdict_add(facts, "one_core",
                        "CPU %s did all the work on %s, of %.0f CPUs. If the program is serial, "
                        "ask for one core; if not, its tasks are all bound to that one.%s",
                        sole_cpu(host), verdict_host(host), member_number(host, "cpus_allocated"),
                        thread_caveat(host));
            return true;
        }
    }
    return false;
}

static bool is_serial(const json_t *facts)
{
    return member_integer(facts, "cpus_allocated") > 1 &&
           most_cpus_used(facts) >= least_of_one_cpu && cpus_used(facts) >= least_of_one_cpu &&
           cpus_used(facts) <= most_of_one_cpu;
}

static void advise_low_use(json_t *facts)
{
    double efficiency = member_number(facts, "cpu_efficiency");
    if (!verdict_can_use(facts, "cpu_efficiency") || !(efficiency < low_efficiency))
        return;
    if (member_integer(facts, "cpus_allocated") > 1)
        verdict_add(facts, "cpu_low",
                    "The job used %.0f%% of its CPUs' time. Ask for fewer, or find out what its "
                    "tasks wait for.",
                    100 * efficiency);
    else
        verdict_add(facts, "cpu_low",
                    "The job used %.0f%% of its CPU's time. Find out what it waits for: often "
                    "files or the network.",
                    100 * efficiency);
}

static void advise_imbalance(json_t *facts)
{
    json_t *last = facts_last_hosts(json_object_get(facts, "hosts"));
    const json_t *most = array_highest(last, "cpu_efficiency");
    const json_t *least = array_lowest(last, "cpu_efficiency");
    double high = member_number(most, "cpu_efficiency");
    double low = member_number(least, "cpu_efficiency");
    bool uneven = cpus_used(most) >= working_node_cpus && low < lagging_share * high &&
                  member_compare(most, least, "host") != 0;
    if (uneven && !member_is(facts, "cpus_source", "node"))
        verdict_add(facts, "imbalance",
                    "The nodes worked unevenly: %s used %.0f%% of its CPUs' time, and %s %.0f%%. "
                    "Spread the work, or ask for fewer nodes.",
                    verdict_host(most), 100 * high, verdict_host(least), 100 * low);
    else if (uneven && cpus_used(least) < lagging_share * cpus_used(most))
        verdict_add(facts, "imbalance",
                    "%s kept %.1f CPUs busy, and %s %.1f. If the job had as many on each, spread "
                    "the work, or ask for fewer nodes.",
                    verdict_host(most), cpus_used(most), verdict_host(least), cpus_used(least));
    json_decref(last);
}

static bool may_wait_for_gpus(const json_t *facts)
{
    return verdict_has_gpus(facts) &&
           !(verdict_can_use_gpus(facts) && member_number(facts, "gpu_utilization") < gpu_in_use);
}

void verdict_on_cpus(json_t *facts)
{
    if (!verdict_can_use(facts, "cpu_ns"))
        return;
    bool uses_gpus = may_wait_for_gpus(facts);
    bool allocation_known = !member_is(facts, "cpus_source", "node");
    double held_ns = member_number(facts, "cpu_throttled_ns");

    if (held_ns > 0 && held_ns >= throttled_share * member_number(facts, "cpu_ns")) {
        verdict_add(facts, "throttled",
                    "Its CPU quota held the job back: %.2f s for each second of CPU time. Ask for "
                    "more CPUs, or start fewer threads.",
                    held_ns / fmax(member_number(facts, "cpu_ns"), 1));
    } else if (is_idle(facts)) {
        if (!uses_gpus)
            verdict_add(facts, "idle",
                        "The job's CPUs did next to nothing. Check that the program started, and "
                        "that it is not waiting for input, a lock or a licence.");
    } else if (!advise_piled(facts) && allocation_known && !advise_one_core(facts)) {
        if (is_serial(facts)) {
            verdict_add(facts, "serial",
                        "On average one CPU of %.0f was busy: the job seems to be serial. Ask for "
                        "one core, or start the program in parallel.%s",
                        member_number(facts, "cpus_allocated"), thread_caveat(facts));
            return;
        }
        if (!uses_gpus)
            advise_low_use(facts);
    }
    if (!uses_gpus)
        advise_imbalance(facts);
}
