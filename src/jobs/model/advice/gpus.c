/* Only archives list GPUs one by one, and a node's archive can be gone. */
#include "jobs/model/advice/adviser.h"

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
               "Heat or its hardware slowed %s of %s for %.0f%% of the time. If the job ran "
               "slower than usual, tell the administrators.",
               name_of(worst.gpu), host_of(worst.run), 100 * share);
}

void advise_on_gpu_errors(const struct adviser *adviser)
{
    struct placed_gpu worst = highest_gpu(adviser->runs, FIELD_GPU_ECC_UNCORRECTED);
    double errors = run_real(worst.gpu, FIELD_GPU_ECC_UNCORRECTED);
    if (worst.gpu != NULL && errors > 0)
        advise(adviser, "gpu_errors",
               "%s of %s had %.0f memory error%s that could not be corrected. Check the "
               "results, and tell the administrators.",
               name_of(worst.gpu), host_of(worst.run), errors, errors > 1 ? "s" : "");
}

void advise_on_gpus(const struct adviser *adviser)
{
    if (!can_judge_gpus(adviser))
        return;
    advise_on_gpu_use(adviser);
    advise_on_gpu_throttling(adviser);
}

bool advice_may_wait_for_gpus(const struct adviser *adviser)
{
    return has_gpus(adviser) &&
           !(can_judge_gpus(adviser) && sum_ratio(adviser->sum, RATIO_GPU) < unused_gpu_share);
}

bool advice_lacks_gpu_figures(const struct adviser *adviser)
{
    return has_gpus(adviser) &&
           (!can_judge_gpus(adviser) || isnan(sum_ratio(adviser->sum, RATIO_GPU)));
}
