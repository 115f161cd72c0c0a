/* Of the causes of low use of CPUs, only the most exact that the data shows is given. */
#include "jobs/model/advice/adviser.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/model/json.h"
#include "jobs/model/steps.h"

#define CPUS_PER_TASK "--cpus-per-task"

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
static const double taken_share = 0.1;
static const double step_gap_share = 0.2;
static const double escaped_cpu_share = 0.1;
static const double escaped_memory_share = 0.2;
static const double min_escaped_bytes = 256 * MIB;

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

/* Its CPUs, if it is not known how many of them are threads of one core. */
static double cores_of(const struct run *run)
{
    return run_real(run, run_has(run, FIELD_CORES) ? FIELD_CORES : FIELD_CPUS_ALLOCATED);
}

static double cores_allocated(const struct adviser *adviser)
{
    int64_t cores = summary_cores(adviser->summary);
    return cores != UNKNOWN ? (double)cores : cpus_allocated(adviser);
}

/* One busy thread makes good use of a core. Two on one core do not make up for an idle one. */
static double core_efficiency(const struct adviser *adviser)
{
    double used_s = 0;
    double usable_s = 0;
    for (size_t i = 0; i < adviser->runs.count; i++) {
        const struct run *run = adviser->runs.items[i];
        bool has_threads = cores_of(run) < run_real(run, FIELD_CPUS_ALLOCATED);
        used_s += run_elapsed_s(run) *
                  fmin(cpus_used(run), has_threads ? run_real(run, FIELD_CORES_USED) : NAN);
        usable_s += run_elapsed_s(run) * cores_of(run);
    }
    return used_s / usable_s;
}

/* The option that sets how many CPUs the job gets. Its text is the user's, so only these pass. */
struct cpu_option {
    const char *name;
    uint32_t number; /* 0 if unknown */
};

static struct cpu_option find_option(const struct adviser *adviser)
{
    static const char *const names[] = {CPUS_PER_TASK, "--cpus-per-gpu", "--ntasks-per-node",
                                        "--ntasks"};
    const struct run *facts = &adviser->summary->facts;
    for (size_t i = 0; i < COUNT_OF(names) && run_has(facts, FIELD_CPU_OPTION); i++) {
        const char *text = run_text(facts, FIELD_CPU_OPTION);
        uint32_t number = 0;
        if (scan_literal(&text, names[i]) && scan_literal(&text, "=") &&
            scan_number32(&text, &number))
            return (struct cpu_option){names[i], number};
    }
    switch (adviser->plan->syntax) {
    case SYNTAX_SLURM:
        return (struct cpu_option){CPUS_PER_TASK " or --ntasks"};
    case SYNTAX_LSF:
        return (struct cpu_option){"-n"};
    case SYNTAX_PBS:
        return (struct cpu_option){"ncpus"};
    default:
        return (struct cpu_option){0};
    }
}

/*
 * The entry ends by asking for fewer. It gets a number only where the job is one task on each node,
 * or one that started no step: how several tasks share the work, only their program knows.
 */
static void ask_for_fewer(const struct adviser *adviser, json_t *entry, double share_to_keep,
                          bool is_serial)
{
    struct cpu_option option = find_option(adviser);
    struct request_plan *plan = adviser->plan;
    object_set_text(entry, "option", option.name);
    plan->cpus.has_too_many = true;
    plan->cpus.option = option.name;
    plan->cpus.number = option.number;
    bool is_per_task = option.number > 0 && strcmp(option.name, CPUS_PER_TASK) == 0;
    bool is_one_task = is_per_task;
    for (size_t i = 0; i < adviser->runs.count; i++)
        is_one_task = is_one_task && cores_of(adviser->runs.items[i]) <= option.number;
    bool is_one_script = is_serial && option.number > 0 && adviser->runs.count == 1 &&
                         isnan(steps_find_gaps(adviser->summary->job).between_s);
    double fewer = is_serial ? 1 : ceil(share_to_keep * option.number);
    if (adviser->ran_to_end && (is_one_task || is_one_script) && fewer < option.number) {
        plan->cpus.fewer = fewer;
        /* One CPU on average may be several in bursts, which then take turns. */
        plan->time.slowdown = is_serial ? 2 : 1;
    }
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
static const char *thread_caveat(const struct adviser *adviser)
{
    return cpus_allocated(adviser) == 2 && summary_cores(adviser->summary) == UNKNOWN
               ? ", unless its two CPUs are threads of one"
               : "";
}

/* With no figure for pressure, tasks piled on a core look like one task that stays on it. */
static bool advise_on_one_core(const struct adviser *adviser)
{
    /* Beside nodes that work in parallel, one busy CPU is most likely their manager. */
    if (most_cpus_used(adviser) > max_of_one_cpu)
        return false;
    for (size_t i = 0; i < adviser->runs.count; i++) {
        const struct run *run = adviser->runs.items[i];
        if (sole_cpu(run) != UNKNOWN && isnan(queueing(run)) && cores_of(run) > 1) {
            json_t *entry = advise(
                adviser, "one_core",
                "CPU %lld did all the work on %s, of %.0f CPUs. If the program is parallel, its "
                "tasks are all bound to that one; if not, ask for one core%s",
                (long long)sole_cpu(run), host_of(run), run_real(run, FIELD_CPUS_ALLOCATED),
                thread_caveat(adviser));
            ask_for_fewer(adviser, entry, 0, true);
            return true;
        }
    }
    return false;
}

static bool advise_on_serial_job(const struct adviser *adviser)
{
    double used = sum_real(adviser->sum, FIELD_CPU) / SECOND / adviser->summary->elapsed_s;
    if (!(cores_allocated(adviser) > 1 && most_cpus_used(adviser) >= min_of_one_cpu &&
          used >= min_of_one_cpu && used <= max_of_one_cpu))
        return false;
    json_t *entry = advise(adviser, "serial",
                           "On average one CPU of %.0f was busy: the job seems to be serial. Start "
                           "the program in parallel, or ask for one core%s",
                           cpus_allocated(adviser), thread_caveat(adviser));
    ask_for_fewer(adviser, entry, 0, true);
    return true;
}

static double share_of_cores_used(const struct run *run)
{
    return run_real(run, FIELD_CORES_USED) / cores_of(run);
}

static void advise_on_low_use(const struct adviser *adviser)
{
    double efficiency = core_efficiency(adviser);
    double cores = cores_allocated(adviser);
    bool has_threads = cores < cpus_allocated(adviser);
    if (!(efficiency < low_cpu_efficiency))
        return;
    if (!(cores > 1)) {
        advise(adviser, "cpu_low",
               "The job used %.0f%% of its %s's time. Find out what it waits for: often "
               "files or the network.",
               100 * efficiency, has_threads ? "core" : "CPU");
        return;
    }
    double used = all_have(adviser->runs, share_of_cores_used)
                      ? share_of_cores_used(run_list_best(adviser->runs, share_of_cores_used, 1))
                      : 1;
    json_t *entry = advise(
        adviser, "cpu_low", "The job used %.0f%% of its %s' time%s, or ask for fewer",
        100 * efficiency, has_threads ? "cores" : "CPUs",
        used < low_cpu_efficiency ? ", and left some idle throughout. Spread its work over them all"
                                  : ". Find out what its tasks wait for");
    ask_for_fewer(adviser, entry, used, false);
}

static double taken(const struct run *run)
{
    return run_real(run, FIELD_CPU_OTHERS) / SECOND / run_elapsed_s(run) /
           run_real(run, FIELD_CPUS_ALLOCATED);
}

/* What others used of CPUs that mostly idled, or that no task waited for, cost the job nothing. */
static double taken_while_wanted(const struct run *run)
{
    double idle = 1 - cpu_efficiency(run) - taken(run);
    bool was_wanted = isnan(queueing(run)) ? idle < taken(run) : queueing(run) >= taken(run) / 2;
    return was_wanted && taken(run) >= taken_share ? taken(run) : NAN;
}

static bool advise_on_taken_cpus(const struct adviser *adviser)
{
    const struct run *run = run_list_best(adviser->runs, taken_while_wanted, 1);
    if (run != NULL)
        advise(
            adviser, "cpu_taken",
            "Others took %.0f%% of the time of the job's CPU%s on %s, and left it %.0f%%. Unless "
            "the partition shares CPUs between jobs, tell the administrators.",
            100 * fmin(taken(run), 1), run_number(run, FIELD_CPUS_ALLOCATED) > 1 ? "s" : "",
            host_of(run), 100 * cpu_efficiency(run));
    return run != NULL;
}

/* Only if the script itself did not keep the CPUs busy then, and the steps did. */
static bool advise_on_step_gaps(const struct adviser *adviser)
{
    struct step_gaps gaps = steps_find_gaps(adviser->summary->job);
    double lost_s = gaps.between_s + gaps.around_s;
    double share = lost_s / attempt_elapsed_s(job_last_attempt(adviser->summary->job));
    double within_steps = core_efficiency(adviser) / (1 - share);
    if (!(share >= step_gap_share) ||
        gaps.script_cpu_s >= 0.5 * lost_s * cores_allocated(adviser) ||
        !(within_steps >= low_cpu_efficiency && within_steps <= max_of_one_cpu))
        return false;
    struct text lost = {0};
    units_append(&lost, UNIT_SECONDS, lost_s, SPACING_PROSE);
    advise(adviser, "step_gaps",
           "No step ran for %s, which is %.0f%% of the job, and its CPUs waited. Move what the "
           "script does %s its srun lines to a smaller job, or run it beside them.",
           lost.data, 100 * share,
           gaps.between_s >= gaps.around_s ? "between" : "before and after");
    text_free(&lost);
    return true;
}

static void advise_on_imbalance(const struct adviser *adviser)
{
    const struct run *most = run_list_best(adviser->summary->last, cpu_efficiency, 1);
    const struct run *least = run_list_best(adviser->summary->last, cpu_efficiency, -1);
    if (most == NULL || least == NULL || cpus_used(most) < working_node_cpus ||
        cpu_efficiency(least) >= lagging_share * cpu_efficiency(most) ||
        run_compare_text(most, least, FIELD_HOST) == 0)
        return;
    const char *option = adviser->plan->syntax == SYNTAX_SLURM ? " with --nodes" : "";
    if (!is_unconfined(adviser))
        advise(adviser, "imbalance",
               "The nodes worked unevenly: %s used %.0f%% of its CPUs' time, and %s %.0f%%. "
               "Spread the work, or ask for fewer nodes%s.",
               host_of(most), 100 * cpu_efficiency(most), host_of(least),
               100 * cpu_efficiency(least), option);
    else if (cpus_used(least) < lagging_share * cpus_used(most))
        advise(adviser, "imbalance",
               "%s kept %.1f CPUs busy, and %s %.1f. If the job had as many on each, spread "
               "the work, or ask for fewer nodes%s.",
               host_of(most), cpus_used(most), host_of(least), cpus_used(least), option);
}

static double escaped_share(const struct run *run)
{
    double cpu_ns = run_real(run, FIELD_ESCAPED_CPU);
    double bytes = run_real(run, FIELD_ESCAPED_MEMORY);
    double of_cpu = cpu_ns / fmax(escaped_cpu_share * run_real(run, FIELD_CPU),
                                  idle_cpus * run_elapsed_s(run) * SECOND);
    double of_memory = bytes / fmax(escaped_memory_share * run_real(run, FIELD_MEMORY_NEEDED_PEAK),
                                    min_escaped_bytes);
    return fmax(of_cpu, of_memory) >= 1 ? fmax(of_cpu, of_memory) : NAN;
}

bool advise_on_escaped_work(const struct adviser *adviser)
{
    const struct run *run = run_list_best(adviser->runs, escaped_share, 1);
    if (run == NULL)
        return false;
    struct text used = {0};
    units_append(&used, UNIT_NS, run_real(run, FIELD_ESCAPED_CPU), SPACING_PROSE);
    append_bytes(&used, " of CPU time and ", run_real(run, FIELD_ESCAPED_MEMORY));
    advise(adviser, "escaped",
           "The job's owner used at least %s of memory on %s outside any job. If that was the "
           "job's work, as with ranks started over ssh or rootless podman, these figures leave "
           "it out. Start it with %s.",
           used.data, host_of(run),
           adviser->plan->syntax == SYNTAX_SLURM ? "srun, or podman with --cgroups=disabled"
                                                 : "the scheduler's own launcher");
    text_free(&used);
    return true;
}

bool advice_is_idle(const struct adviser *adviser)
{
    return all_have(adviser->runs, cpus_used) && most_cpus_used(adviser) < idle_cpus &&
           !advice_may_wait_for_gpus(adviser);
}

bool advice_lacks_cpu_figures(const struct adviser *adviser)
{
    return !all_have(adviser->runs, cpu_efficiency) || is_unconfined(adviser);
}

void advise_on_cpus(const struct adviser *adviser)
{
    if (!sum_is_whole(adviser->sum, FIELD_CPU))
        return;
    bool may_wait_for_gpus = advice_may_wait_for_gpus(adviser);
    double cpu_ns = sum_real(adviser->sum, FIELD_CPU);
    double throttled_ns = sum_real(adviser->sum, FIELD_CPU_THROTTLED);
    if (throttled_ns > 0 && throttled_ns >= throttled_cpu_share * cpu_ns) {
        const char *option = find_option(adviser).name;
        advise(adviser, "throttled",
               "Its CPU quota held the job back: %.2f s for each second of CPU time. Ask for "
               "more CPUs%s%s, or start fewer threads.",
               throttled_ns / fmax(cpu_ns, 1), option != NULL ? " with " : "",
               option != NULL ? option : "");
    } else if (all_have(adviser->runs, cpus_used) && most_cpus_used(adviser) < idle_cpus) {
        if (!may_wait_for_gpus)
            advise(adviser, "idle",
                   "The job's CPUs did next to nothing. Check that the program started, and "
                   "that it is not waiting for input, a lock or a licence.");
    } else if (advise_on_taken_cpus(adviser)) {
        return;
    } else if (!advise_on_piled_tasks(adviser) && !is_unconfined(adviser) &&
               !advise_on_step_gaps(adviser) && !advise_on_one_core(adviser)) {
        if (advise_on_serial_job(adviser))
            return;
        if (!may_wait_for_gpus)
            advise_on_low_use(adviser);
    }
    if (!may_wait_for_gpus)
        advise_on_imbalance(adviser);
}
