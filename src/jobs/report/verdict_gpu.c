/* Advice on GPUs. */
#include "common/clock.h"
#include "jobs/report/attempts.h"
#include "jobs/report/fields.h"
#include "jobs/report/verdicts.h"

#include <math.h>

/* Shares of time. */
static const double least_coverage = 0.9;
static const double unused_share = 0.01;
static const double low_share = 0.25;
static const double throttled_share = 0.1;

static bool is_of_host(const json_t *gpu, const json_t *host)
{
    return member_integer(gpu, "attempt") == member_integer(host, "attempt") &&
           member_compare(gpu, host, "host") == 0;
}

/* Only archives list GPUs one by one, and a node's can be gone. */
static double count_listed(const json_t *facts, const json_t *host)
{
    const json_t *gpus = json_object_get(facts, "gpus");
    double listed = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++)
        listed += is_of_host(json_array_get(gpus, i), host);
    return listed;
}

static double gpu_count(const json_t *facts, const json_t *host)
{
    return fmax(count_listed(facts, host), member_number(host, "gpus_allocated"));
}

bool verdict_has_gpus(const json_t *facts)
{
    return member_number(facts, "gpus_allocated") > 0 ||
           json_array_size(json_object_get(facts, "gpus")) > 0 ||
           !isnan(member_number(facts, "gpu_utilization")) ||
           !isnan(member_number(facts, "gpu_memory_peak_bytes"));
}

/* A GPU can have worked while nobody looked, or for another job. */
bool verdict_can_use_gpus(const json_t *facts)
{
    const json_t *gpus = json_object_get(facts, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        if (member_is_true(json_array_get(gpus, i), "gpu_shared"))
            return false;
    }
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        double measured_s = member_number(host, "gpu_measured_ns") / SECOND;
        double count = fmax(gpu_count(facts, host), measured_s >= 0 ? 1 : 0);
        if (count > 0 && !(measured_s >= least_coverage * count * member_number(host, "elapsed_s")))
            return false;
    }
    return true;
}

static double share(const json_t *record, const char *field)
{
    return member_number(record, field) / member_number(record, "gpu_measured_ns");
}

static const char *name_of(const json_t *gpu)
{
    const char *name = member_text(gpu, "gpu");
    return name != NULL ? name : "a GPU";
}

struct census {
    double count;
    double unused;
    bool some_worked;
    const json_t *example;
};

/* The record is of one GPU, or of all that a host has. */
static void add_to_census(struct census *census, const json_t *record, double count)
{
    double busy = share(record, "gpu_busy_ns");
    census->count += count;
    census->some_worked |= busy >= unused_share;
    if (busy < unused_share) {
        census->unused += count;
        census->example = census->example != NULL ? census->example : record;
    }
}

static struct census take_census(const json_t *facts)
{
    struct census census = {0};
    const json_t *gpus = json_object_get(facts, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        if (attempts_compare(json_array_get(gpus, i), facts) == 0)
            add_to_census(&census, json_array_get(gpus, i), 1);
    }
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (attempts_compare(host, facts) == 0 && count_listed(facts, host) == 0)
            add_to_census(&census, host, gpu_count(facts, host));
    }
    return census;
}

static void advise_use(json_t *facts)
{
    struct census census = take_census(facts);
    double busy = share(facts, "gpu_busy_ns");
    if (census.some_worked && census.unused > 0)
        verdict_add(facts, "gpu_unused",
                    "%.0f of the job's %.0f GPUs did next to no work%s %s of %s. Ask for fewer, or "
                    "tell the program to use them all.",
                    census.unused, census.count, census.unused > 1 ? ", such as" : ":",
                    name_of(census.example), verdict_host(census.example));
    else if (busy < unused_share)
        verdict_add(facts, "gpu_unused",
                    "The job did next to no work on a GPU. Check that the program was built for "
                    "one, or ask for none.");
    else if (busy < low_share)
        verdict_add(facts, "gpu_low",
                    "GPUs were busy for %.0f%% of the time. Give them more at once, feed them "
                    "faster, or ask for fewer or smaller ones.",
                    100 * busy);
}

static void advise_throttling(json_t *facts)
{
    const json_t *gpu = array_highest(json_object_get(facts, "gpus"), "gpu_throttled_ns");
    if (share(gpu, "gpu_throttled_ns") >= throttled_share)
        verdict_add(facts, "gpu_throttled",
                    "Heat or a power limit slowed %s of %s for %.0f%% of the time. If the job ran "
                    "slower than usual, tell the administrators.",
                    name_of(gpu), verdict_host(gpu), 100 * share(gpu, "gpu_throttled_ns"));
}

void verdict_on_gpu_errors(json_t *facts)
{
    const json_t *gpu = array_highest(json_object_get(facts, "gpus"), "gpu_ecc_uncorrected");
    double errors = member_number(gpu, "gpu_ecc_uncorrected");
    if (errors > 0)
        verdict_add(facts, "gpu_errors",
                    "%s of %s had %.0f memory error%s that could not be corrected. Check the "
                    "results, and tell the administrators.",
                    name_of(gpu), verdict_host(gpu), errors, errors > 1 ? "s" : "");
}

void verdict_on_gpus(json_t *facts)
{
    if (!verdict_can_use_gpus(facts))
        return;
    advise_use(facts);
    advise_throttling(facts);
}
