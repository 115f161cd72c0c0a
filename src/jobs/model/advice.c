#include "jobs/model/advice.h"

#include "common/alloc.h"
#include "common/text.h"
#include "jobs/model/json.h"

#include <stdio.h>
#include <sys/param.h>

/* Below this, starting up can be most of what a job does. */
enum { MIN_JUDGED_S = 300 };

struct adviser {
    const struct summary *summary;
    const struct sum *sum;
    struct run_list runs;
    json_t *advice;
};

/* Returns the new entry, which `advice` owns. */
__attribute__((format(printf, 3, 4))) static json_t *
advise(const struct adviser *adviser, const char *kind, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_t *entry = object_new();
    object_set_text(entry, "kind", kind);
    object_set_text(entry, "text", text);
    json_array_append_new(adviser->advice, entry);
    return entry;
}

static bool all_have(struct run_list runs, double (*measure)(const struct run *))
{
    for (size_t i = 0; i < runs.count; i++) {
        if (isnan(measure(runs.items[i])))
            return false;
    }
    return true;
}

static const char *host_of(const struct run *run)
{
    return run_has(run, FIELD_HOST) ? run_text(run, FIELD_HOST) : "a node";
}

/* Memory. Limits, and so requests, are for one node. */

#define MIB (1024.0 * 1024)
#define GIB (1024 * MIB)

static const double tight_memory_share = 0.9;
static const double spare_memory_share = 0.7;
static const double memory_headroom = 1.2;
static const double growth_after_oom = 1.5;
static const double min_saving_bytes = GIB;

/* Up to 100M below 4G, and from there to a whole G. */
static double round_request(double bytes)
{
    double in_hundreds = fmax(ceil(bytes / (100 * MIB)), 1) * 100 * MIB;
    return in_hundreds < 4 * GIB ? in_hundreds : ceil(bytes / GIB) * GIB;
}

static double request_for_need(const struct adviser *adviser)
{
    return round_request(memory_headroom * sum_real(adviser->sum, FIELD_MEMORY_NEEDED_PEAK));
}

static char *spell_request(const struct run *run, double bytes)
{
    bool in_gib = fmod(bytes, GIB) == 0;
    double size = bytes / (in_gib ? GIB : MIB);
    const char *unit = in_gib ? "G" : "M";
    if (run_text_is(run, FIELD_SCHEDULER, "slurm"))
        return alloc_format("--mem=%.0f%s", size, unit);
    if (run_text_is(run, FIELD_SCHEDULER, "lsf"))
        return alloc_format("-R \"rusage[mem=%.0f%sB/host]\"", size, unit);
    if (run_text_is(run, FIELD_SCHEDULER, "pbs"))
        return alloc_format("mem=%.0f%s", size, in_gib ? "gb" : "mb");
    return alloc_format("%.0f%s", size, unit);
}

static void advise_request(const struct adviser *adviser, const char *kind, const char *finding,
                           const char *action, double bytes)
{
    if (bytes >= (double)INT64_MAX)
        return;
    struct run_list last = adviser->summary->last;
    char *request = spell_request(adviser->runs.items[0], bytes);
    bool has_several = run_list_maximum(last, FIELD_NODES) > 1 || attempt_host_count(last) > 1;
    json_t *entry = advise(adviser, kind, "%s %s%s: %s", finding, action,
                           has_several ? " on each node" : "", request);
    object_set_integer(entry, "request_bytes", (int64_t)bytes);
    object_set_text(entry, "request", request);
    free(request);
}

static void append_bytes(struct text *text, const char *before, int64_t bytes)
{
    text_append(text, before);
    units_append(text, UNIT_BYTES, (double)bytes, SPACING_PROSE);
}

static void append_host(struct text *text, const struct adviser *adviser, const struct run *run)
{
    if (adviser->runs.count > 1 && run_has(run, FIELD_HOST))
        text_append_format(text, " on %s", run_text(run, FIELD_HOST));
}

static double limit_if_killed(const struct run *run)
{
    return run_number(run, FIELD_OOM_KILLS) > 0 ? (double)run_number(run, FIELD_MEMORY_LIMIT) : NAN;
}

static void advise_on_oom(const struct adviser *adviser)
{
    const struct run *run = run_list_best(adviser->runs, limit_if_killed, 1);
    if (run == NULL)
        return;
    double kills = sum_real(adviser->sum, FIELD_OOM_KILLS);
    double limit = run_real(run, FIELD_MEMORY_LIMIT);
    struct text finding = {0};
    text_append_format(&finding, "%.0f %s killed because memory ran out", kills,
                       kills > 1 ? "processes were" : "process was");
    struct text shown_limit = {0};
    append_bytes(&shown_limit, "", run_number(run, FIELD_MEMORY_LIMIT));
    append_host(&shown_limit, adviser, run);
    if (isnan(limit)) {
        advise(adviser, "oom",
               "%s. No limit of the job's own was seen: perhaps a step's was reached, or "
               "the node ran out.",
               finding.data);
    } else if (run_real(run, FIELD_MEMORY_PEAK) < tight_memory_share * limit) {
        advise(adviser, "oom",
               "%s, though the job stayed under its limit of %s: a step's own "
               "limit was reached, or the node ran out.",
               finding.data, shown_limit.data);
    } else {
        text_append_format(&finding, ", at the limit of %s.", shown_limit.data);
        advise_request(adviser, "oom", finding.data, "Ask for at least this",
                       fmax(round_request(growth_after_oom * limit), request_for_need(adviser)));
    }
    text_free(&finding);
    text_free(&shown_limit);
}

/*
 * What is needed is sampled, but the kernel's peak is exact. This is the highest charge that would
 * not fit the request even if all that its node read and wrote had been in the cache, or UNKNOWN.
 */
static int64_t unexplained_charge(struct run_list runs, double request)
{
    int64_t highest = UNKNOWN;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        /* Only the disks' figure has what was read through a mapping. */
        double traffic = run_real(run, FIELD_FS_READ) + run_real(run, FIELD_FS_WRITE) +
                         fmax(run_real(run, FIELD_IO_READ), 0);
        if (run_real(run, FIELD_MEMORY_PEAK) - traffic > request + min_saving_bytes)
            highest = MAX(highest, run_number(run, FIELD_MEMORY_PEAK));
    }
    return highest;
}

static void advise_on_need(const struct adviser *adviser, const char *kind, const char *action,
                           int64_t unexplained_bytes)
{
    const struct run *fullest = adviser->summary->fullest;
    struct text finding = {0};
    append_bytes(&finding, "The job needed ", run_number(fullest, FIELD_MEMORY_NEEDED_PEAK));
    append_bytes(&finding, " of its ", run_number(fullest, FIELD_MEMORY_LIMIT));
    text_append(&finding, " of memory");
    append_host(&finding, adviser, fullest);
    text_append(&finding, ".");
    if (unexplained_bytes != UNKNOWN) {
        append_bytes(&finding, " Its I/O does not explain a charge of ", unexplained_bytes);
        text_append(&finding, ", so a brief peak may have gone unseen.");
    }
    advise_request(adviser, kind, finding.data, action, request_for_need(adviser));
    text_free(&finding);
}

static void advise_on_tight_memory(const struct adviser *adviser)
{
    if (sum_amount(adviser->sum, FIELD_OOM_KILLS) == 0 &&
        run_memory_efficiency(adviser->summary->fullest) >= tight_memory_share)
        advise_on_need(adviser, "memory_low", "Ask for more", UNKNOWN);
}

static bool can_judge_memory(const struct adviser *adviser)
{
    return all_have(adviser->runs, run_memory_efficiency) &&
           sum_is_whole(adviser->sum, FIELD_OOM_KILLS);
}

static double limit_of(const struct run *run)
{
    return run_real(run, FIELD_MEMORY_LIMIT);
}

bool advice_may_lack_peak(const struct summary *summary)
{
    const char *outcome = summary_outcome(summary);
    return strcmp(outcome, "completed") != 0 && strcmp(outcome, "unknown") != 0;
}

static void advise_on_spare_memory(const struct adviser *adviser)
{
    const struct summary *summary = adviser->summary;
    if (advice_may_lack_peak(summary) || !can_judge_memory(adviser) ||
        sum_amount(adviser->sum, FIELD_OOM_KILLS) > 0)
        return;
    double request = request_for_need(adviser);
    int64_t unexplained_bytes = unexplained_charge(adviser->runs, request);
    if (run_memory_efficiency(summary->fullest) < spare_memory_share &&
        limit_of(run_list_best(adviser->runs, limit_of, -1)) - request >= min_saving_bytes)
        advise_on_need(adviser, "memory_high",
                       unexplained_bytes != UNKNOWN ? "If not, ask for less" : "Ask for less",
                       unexplained_bytes);
}

/* GPUs. Only archives list them one by one, and a node's archive can be gone. */

/* Shares of time. */
static const double min_gpu_coverage = 0.9;
static const double unused_gpu_share = 0.01;
static const double low_gpu_share = 0.25;
static const double throttled_gpu_share = 0.1;

static double gpu_count(const struct run *run)
{
    return fmax((double)run->gpus.count, run_real(run, FIELD_GPUS_ALLOCATED));
}

static bool has_gpus(const struct adviser *adviser)
{
    for (size_t i = 0; i < adviser->runs.count; i++) {
        if (adviser->runs.items[i]->gpus.count > 0)
            return true;
    }
    return sum_amount(&adviser->summary->allocation, FIELD_GPUS_ALLOCATED) > 0 ||
           !isnan(sum_ratio(adviser->sum, RATIO_GPU)) ||
           sum_has(adviser->sum, FIELD_GPU_MEMORY_PEAK);
}

/* A GPU can have worked while it was not measured, or for another job. */
static bool can_judge_gpus(const struct adviser *adviser)
{
    for (size_t i = 0; i < adviser->runs.count; i++) {
        const struct run *run = adviser->runs.items[i];
        double measured_s = run_real(run, FIELD_GPU_MEASURED) / SECOND;
        double count = fmax(gpu_count(run), measured_s >= 0 ? 1 : 0);
        if (run_list_maximum(run->gpus, FIELD_GPU_SHARED) > 0 ||
            (count > 0 && !(measured_s >= min_gpu_coverage * count * run_elapsed_s(run))))
            return false;
    }
    return true;
}

struct placed_gpu {
    const struct run *gpu; /* or the job's run, for all the GPUs of its host */
    const struct run *run;
};

static const char *name_of(const struct run *gpu)
{
    return run_has(gpu, FIELD_GPU) ? run_text(gpu, FIELD_GPU) : "a GPU";
}

static struct placed_gpu highest_gpu(struct run_list runs, enum field field)
{
    struct placed_gpu highest = {0};
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *gpu = run_list_highest(runs.items[i]->gpus, field);
        if (gpu != NULL && !(run_real(gpu, field) <= run_real(highest.gpu, field)))
            highest = (struct placed_gpu){gpu, runs.items[i]};
    }
    return highest;
}

struct gpu_counts {
    double all;
    double unused;
    bool some_worked;
    struct placed_gpu example;
};

static void count_gpus(struct gpu_counts *counts, struct placed_gpu placed, double count)
{
    double busy = run_quotient(placed.gpu, FIELD_GPU_BUSY, FIELD_GPU_MEASURED);
    counts->all += count;
    counts->some_worked |= busy >= unused_gpu_share;
    if (!(busy < unused_gpu_share))
        return;
    counts->unused += count;
    if (counts->example.gpu == NULL ||
        (counts->example.gpu->type != RUN_GPU && placed.gpu->type == RUN_GPU))
        counts->example = placed;
}

static void advise_on_gpu_use(const struct adviser *adviser)
{
    struct gpu_counts counts = {0};
    for (size_t i = 0; i < adviser->summary->last.count; i++) {
        const struct run *run = adviser->summary->last.items[i];
        for (size_t j = 0; j < run->gpus.count; j++)
            count_gpus(&counts, (struct placed_gpu){run->gpus.items[j], run}, 1);
        if (run->gpus.count == 0)
            count_gpus(&counts, (struct placed_gpu){run, run}, gpu_count(run));
    }
    double busy = sum_ratio(adviser->sum, RATIO_GPU);
    if (counts.some_worked && counts.unused > 0 && counts.example.gpu != NULL)
        advise(adviser, "gpu_unused",
               "%.0f of the job's %.0f GPUs did next to no work%s %s of %s. Ask for fewer, or "
               "tell the program to use them all.",
               counts.unused, counts.all, counts.unused > 1 ? ", such as" : ":",
               name_of(counts.example.gpu), host_of(counts.example.run));
    else if (busy < unused_gpu_share)
        advise(adviser, "gpu_unused",
               "The job did next to no work on a GPU. Check that the program was built for "
               "one, or ask for none.");
    else if (busy < low_gpu_share)
        advise(adviser, "gpu_low",
               "GPUs were busy for %.0f%% of the time. Give them more at once, feed them "
               "faster, or ask for fewer or smaller ones.",
               100 * busy);
}

static void advise_on_gpu_throttling(const struct adviser *adviser)
{
    struct placed_gpu worst = highest_gpu(adviser->runs, FIELD_GPU_THROTTLED);
    double share = run_quotient(worst.gpu, FIELD_GPU_THROTTLED, FIELD_GPU_MEASURED);
    if (worst.gpu != NULL && share >= throttled_gpu_share)
        advise(adviser, "gpu_throttled",
               "Heat or a power limit slowed %s of %s for %.0f%% of the time. If the job ran "
               "slower than usual, tell the administrators.",
               name_of(worst.gpu), host_of(worst.run), 100 * share);
}

static void advise_on_gpu_errors(const struct adviser *adviser)
{
    struct placed_gpu worst = highest_gpu(adviser->runs, FIELD_GPU_ECC_UNCORRECTED);
    double errors = run_real(worst.gpu, FIELD_GPU_ECC_UNCORRECTED);
    if (worst.gpu != NULL && errors > 0)
        advise(adviser, "gpu_errors",
               "%s of %s had %.0f memory error%s that could not be corrected. Check the "
               "results, and tell the administrators.",
               name_of(worst.gpu), host_of(worst.run), errors, errors > 1 ? "s" : "");
}

/* CPUs. Of the causes of low use, only the most exact that the data shows is given. */

/* In CPUs kept busy. */
static const double idle_cpus = 0.05;
static const double min_of_one_cpu = 0.85;
static const double max_of_one_cpu = 1.1;
static const double working_node_cpus = 0.5;
/* Shares, of the job's CPU time, elapsed time or allocation. */
static const double one_core_share = 0.9;
static const double queueing_share = 0.5;
static const double throttled_cpu_share = 0.1;
static const double low_cpu_efficiency = 0.65;
static const double lagging_share = 0.5;

static double cpus_used(const struct run *run)
{
    return run_real(run, FIELD_CPU) / SECOND / run_elapsed_s(run);
}

static double most_cpus_used(const struct adviser *adviser)
{
    const struct run *busiest = run_list_best(adviser->runs, cpus_used, 1);
    return busiest != NULL ? cpus_used(busiest) : 0;
}

static double cpu_efficiency(const struct run *run)
{
    struct sum sum = {0};
    sum_add_run(&sum, run);
    return sum_ratio(&sum, RATIO_CPU);
}

static bool is_unconfined(const struct adviser *adviser)
{
    return adviser->sum->jobs[FLAG_WHOLE_NODE] > 0;
}

static double cpus_allocated(const struct adviser *adviser)
{
    return sum_real(&adviser->summary->allocation, FIELD_CPUS_ALLOCATED);
}

/* The one CPU that did nearly all of a host's work, and was kept busy by it; or UNKNOWN. */
static int64_t sole_cpu(const struct run *run)
{
    const char *pairs = run_text(run, FIELD_PER_CPU);
    uint32_t cpu = 0;
    uint64_t used_ns = 0;
    while (pairs != NULL && run_number(run, FIELD_CPUS_ALLOCATED) > 1 &&
           per_cpu_next(&pairs, &cpu, &used_ns)) {
        if ((double)used_ns >= one_core_share * run_real(run, FIELD_CPU) &&
            (double)used_ns >= min_of_one_cpu * run_elapsed_s(run) * SECOND)
            return cpu;
    }
    return UNKNOWN;
}

static double queueing(const struct run *run)
{
    return run_real(run, FIELD_CPU_PRESSURE) / SECOND / run_elapsed_s(run);
}

/* One task never waits for a CPU that it has to itself: only several do. */
static bool advise_on_piled_tasks(const struct adviser *adviser)
{
    for (size_t i = 0; i < adviser->runs.count; i++) {
        const struct run *run = adviser->runs.items[i];
        if (sole_cpu(run) != UNKNOWN && queueing(run) >= queueing_share) {
            advise(adviser, "piled",
                   "Tasks queued for CPU %lld of %s, and left the other %.0f unused. Check how "
                   "they are bound: the launcher's options, OMP_PROC_BIND and taskset.",
                   (long long)sole_cpu(run), host_of(run), run_real(run, FIELD_CPUS_ALLOCATED) - 1);
            return true;
        }
    }
    return false;
}

/* A scheduler that counts threads as CPUs gives two to a job that asks for one core. */
static const char *thread_caveat(double cpus)
{
    return cpus == 2 ? " If the two CPUs are threads of one core, it can ask for no less." : "";
}

/* With no figure for pressure, tasks piled on a core look like one task that stays on it. */
static bool advise_on_one_core(const struct adviser *adviser)
{
    /* Beside nodes that work in parallel, one busy CPU is most likely their manager. */
    if (most_cpus_used(adviser) > max_of_one_cpu)
        return false;
    for (size_t i = 0; i < adviser->runs.count; i++) {
        const struct run *run = adviser->runs.items[i];
        double cpus = run_real(run, FIELD_CPUS_ALLOCATED);
        if (sole_cpu(run) != UNKNOWN && isnan(queueing(run))) {
            advise(adviser, "one_core",
                   "CPU %lld did all the work on %s, of %.0f CPUs. If the program is serial, "
                   "ask for one core; if not, its tasks are all bound to that one.%s",
                   (long long)sole_cpu(run), host_of(run), cpus, thread_caveat(cpus));
            return true;
        }
    }
    return false;
}

static bool advise_on_serial_job(const struct adviser *adviser)
{
    double used = sum_real(adviser->sum, FIELD_CPU) / SECOND / adviser->summary->elapsed_s;
    bool is_serial = cpus_allocated(adviser) > 1 && most_cpus_used(adviser) >= min_of_one_cpu &&
                     used >= min_of_one_cpu && used <= max_of_one_cpu;
    if (is_serial)
        advise(adviser, "serial",
               "On average one CPU of %.0f was busy: the job seems to be serial. Ask for "
               "one core, or start the program in parallel.%s",
               cpus_allocated(adviser), thread_caveat(cpus_allocated(adviser)));
    return is_serial;
}

static void advise_on_low_use(const struct adviser *adviser)
{
    double efficiency = sum_ratio(adviser->sum, RATIO_CPU);
    if (!all_have(adviser->runs, cpu_efficiency) || !(efficiency < low_cpu_efficiency))
        return;
    if (cpus_allocated(adviser) > 1)
        advise(adviser, "cpu_low",
               "The job used %.0f%% of its CPUs' time. Ask for fewer, or find out what its "
               "tasks wait for.",
               100 * efficiency);
    else
        advise(adviser, "cpu_low",
               "The job used %.0f%% of its CPU's time. Find out what it waits for: often "
               "files or the network.",
               100 * efficiency);
}

static void advise_on_imbalance(const struct adviser *adviser)
{
    const struct run *most = run_list_best(adviser->summary->last, cpu_efficiency, 1);
    const struct run *least = run_list_best(adviser->summary->last, cpu_efficiency, -1);
    if (most == NULL || least == NULL || cpus_used(most) < working_node_cpus ||
        cpu_efficiency(least) >= lagging_share * cpu_efficiency(most) ||
        run_compare_text(most, least, FIELD_HOST) == 0)
        return;
    if (!is_unconfined(adviser))
        advise(adviser, "imbalance",
               "The nodes worked unevenly: %s used %.0f%% of its CPUs' time, and %s %.0f%%. "
               "Spread the work, or ask for fewer nodes.",
               host_of(most), 100 * cpu_efficiency(most), host_of(least),
               100 * cpu_efficiency(least));
    else if (cpus_used(least) < lagging_share * cpus_used(most))
        advise(adviser, "imbalance",
               "%s kept %.1f CPUs busy, and %s %.1f. If the job had as many on each, spread "
               "the work, or ask for fewer nodes.",
               host_of(most), cpus_used(most), host_of(least), cpus_used(least));
}

static void advise_on_cpus(const struct adviser *adviser)
{
    if (!sum_is_whole(adviser->sum, FIELD_CPU))
        return;
    bool may_wait_for_gpus =
        has_gpus(adviser) &&
        !(can_judge_gpus(adviser) && sum_ratio(adviser->sum, RATIO_GPU) < unused_gpu_share);
    double cpu_ns = sum_real(adviser->sum, FIELD_CPU);
    double throttled_ns = sum_real(adviser->sum, FIELD_CPU_THROTTLED);
    if (throttled_ns > 0 && throttled_ns >= throttled_cpu_share * cpu_ns) {
        advise(adviser, "throttled",
               "Its CPU quota held the job back: %.2f s for each second of CPU time. Ask for "
               "more CPUs, or start fewer threads.",
               throttled_ns / fmax(cpu_ns, 1));
    } else if (all_have(adviser->runs, cpus_used) && most_cpus_used(adviser) < idle_cpus) {
        if (!may_wait_for_gpus)
            advise(adviser, "idle",
                   "The job's CPUs did next to nothing. Check that the program started, and "
                   "that it is not waiting for input, a lock or a licence.");
    } else if (!advise_on_piled_tasks(adviser) && !is_unconfined(adviser) &&
               !advise_on_one_core(adviser)) {
        if (advise_on_serial_job(adviser))
            return;
        if (!may_wait_for_gpus)
            advise_on_low_use(adviser);
    }
    if (!may_wait_for_gpus)
        advise_on_imbalance(adviser);
}

/* The whole */

static bool gives_advice(const struct adviser *adviser, void (*give)(const struct adviser *))
{
    size_t before = json_array_size(adviser->advice);
    give(adviser);
    return json_array_size(adviser->advice) > before;
}

void advice_give(const struct summary *summary, json_t *object)
{
    const struct adviser *adviser = &(struct adviser){summary, &summary->sum, summary->job->runs,
                                                      json_object_get(object, "advice")};
    if (summary->job->runs.count == 0) {
        object_set_text(object, "no_verdict",
                        run_has(&summary->facts, FIELD_START) ? "unmeasured" : "not_started");
        return;
    }
    /* These two hold for any job. The rest need one that is complete and long enough. */
    bool on_memory = gives_advice(adviser, advise_on_oom);
    advise_on_gpu_errors(adviser);
    if (!summary->is_complete || !(summary->elapsed_s >= MIN_JUDGED_S)) {
        object_set_text(object, "no_verdict", summary->is_complete ? "short" : "incomplete");
        return;
    }
    on_memory |= gives_advice(adviser, advise_on_tight_memory);
    bool on_cpus = gives_advice(adviser, advise_on_cpus);
    if (can_judge_gpus(adviser)) {
        advise_on_gpu_use(adviser);
        advise_on_gpu_throttling(adviser);
    }
    advise_on_spare_memory(adviser);

    json_t *unjudged = array_new();
    if (!on_cpus && (!all_have(adviser->runs, cpu_efficiency) || is_unconfined(adviser)))
        array_add_text(unjudged, "CPUs");
    if (!on_memory && !can_judge_memory(adviser))
        array_add_text(unjudged, "memory");
    if (has_gpus(adviser) &&
        (!can_judge_gpus(adviser) || isnan(sum_ratio(adviser->sum, RATIO_GPU))))
        array_add_text(unjudged, "GPUs");
    if (json_array_size(unjudged) > 0)
        json_object_set(object, "unjudged", unjudged);
    json_decref(unjudged);
}
