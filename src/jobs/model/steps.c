#include "jobs/model/steps.h"

#include "common/alloc.h"
#include "common/index.h"

#include <ctype.h>
#include <signal.h>
#include <sys/param.h>

static bool is_numbered(const struct run *step)
{
    return run_has(step, FIELD_STEP) && isdigit((uint8_t)run_text(step, FIELD_STEP)[0]);
}

static int compare_starts(const struct run *one, const struct run *other)
{
    return INDEX_ORDER(run_start(one), run_start(other));
}

struct step_gaps steps_find_gaps(const struct job *job)
{
    struct attempt last = job_last_attempt(job);
    struct period life = run_list_extent(last.runs);
    struct run_list numbered = {0};
    struct step_gaps gaps = {0};
    for (size_t i = 0; i < job->steps.count; i++) {
        struct run *step = job->steps.items[i];
        if (step->attempt == last.number && !is_numbered(step))
            gaps.script_cpu_s += fmax(run_real(step, FIELD_CPU), 0) / SECOND;
        else if (step->attempt == last.number && run_elapsed_ns(step) != UNKNOWN)
            run_list_add(&numbered, step);
    }
    /* A suspension that fell between two steps was not the job's to use. */
    double suspended_s = (double)attempt_suspended_s(last);
    if (numbered.count == 0 || last.runs.count == 0) {
        free(numbered.items);
        return (struct step_gaps){NAN, NAN, NAN};
    }
    run_list_sort(numbered, compare_starts);
    int64_t covered_ns = run_start(numbered.items[0]);
    gaps.around_s = fmax(period_seconds((struct period){life.since_ns, covered_ns}), 0);
    for (size_t i = 0; i < numbered.count; i++) {
        const struct run *step = numbered.items[i];
        gaps.between_s += fmax(period_seconds((struct period){covered_ns, run_start(step)}), 0);
        covered_ns = MAX(covered_ns, run_until(step));
    }
    gaps.around_s += fmax(period_seconds((struct period){covered_ns, life.until_ns}), 0);
    suspended_s -= fmax((double)run_list_maximum(numbered, FIELD_SUSPENDED), 0);
    gaps.between_s = fmax(gaps.between_s - fmax(suspended_s, 0), 0);
    gaps.around_s = fmax(gaps.around_s - fmax(suspended_s, 0), 0);
    free(numbered.items);
    return gaps;
}

/* Slurm ends a step that is left in the background with one of these signals. */
static bool is_failure(int64_t code, int64_t signal)
{
    return code > 0 || (signal > 0 && signal != SIGTERM && signal != SIGKILL);
}

bool steps_have_failure(const struct job *job)
{
    struct attempt last = job_last_attempt(job);
    struct run_list told = last.scheduler_runs.count > 0 ? last.scheduler_runs : last.runs;
    bool has_failure = is_failure(run_list_maximum(told, FIELD_DERIVED_EXIT_CODE),
                                  run_list_maximum(told, FIELD_DERIVED_EXIT_SIGNAL));
    for (size_t i = 0; i < job->steps.count; i++) {
        const struct run *step = job->steps.items[i];
        has_failure |= step->attempt == last.number && run_is_schedulers(step) &&
                       is_numbered(step) && run_has(step, FIELD_OUTCOME) &&
                       !run_text_is(step, FIELD_OUTCOME, "completed") &&
                       !run_text_is(step, FIELD_OUTCOME, "cancelled");
    }
    return has_failure;
}

static int compare_places(const struct run *one, const struct run *other)
{
    int order = INDEX_ORDER(one->attempt, other->attempt);
    return order != 0 ? order : run_compare_text(one, other, FIELD_HOST);
}

static int compare_with_item(const void *step, const void *item)
{
    return compare_places(step, *(struct run *const *)item);
}

const struct run *step_job_run(const struct job *job, const struct run *step)
{
    struct run *const *found = job->runs.count > 0 && !run_is_schedulers(step)
                                   ? bsearch(step, job->runs.items, job->runs.count,
                                             sizeof(struct run *), compare_with_item)
                                   : NULL;
    return found != NULL ? *found : NULL;
}

/* Memory that is asked for by the CPU gives each step the part of it that goes with its CPUs. */
bool step_has_own_limit(const struct job *job, const struct run *step)
{
    const struct run *run = step_job_run(job, step);
    double share = run_real(step, FIELD_MEMORY_LIMIT) / run_real(run, FIELD_MEMORY_LIMIT);
    if (run == NULL || !(share < 1))
        return false;
    double of_cpus = run_real(step, FIELD_CPUS_ALLOCATED) / run_real(run, FIELD_CPUS_ALLOCATED);
    return !run_text_is(run, FIELD_MEMORY_REQUESTED_PER, "cpu") ||
           !(fabs(share - of_cpus) < 0.01 * of_cpus);
}

/* A step's start or end on a host. */
struct limit_change {
    const struct run *step;
    int64_t time_ns;
    double bytes;
};

static int compare_changes(const void *left, const void *right)
{
    const struct limit_change *one = left;
    const struct limit_change *other = right;
    int order = compare_places(one->step, other->step);
    order = order != 0 ? order : INDEX_ORDER(one->time_ns, other->time_ns);
    return order != 0 ? order : INDEX_ORDER(one->bytes, other->bytes);
}

double steps_most_own_limits(const struct job *job)
{
    struct limit_change *changes = alloc_zeroed(2 * job->steps.count + 1, sizeof *changes);
    size_t count = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        const struct run *step = job->steps.items[i];
        if (!step_has_own_limit(job, step))
            continue;
        double bytes = run_real(step, FIELD_MEMORY_LIMIT);
        changes[count++] = (struct limit_change){step, run_start(step), bytes};
        changes[count++] =
            (struct limit_change){step, MAX(run_until(step), run_start(step) + 1), -bytes};
    }
    qsort(changes, count, sizeof *changes, compare_changes);
    double held = 0;
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        held += changes[i].bytes;
        most = fmax(most, held);
    }
    free(changes);
    return most;
}

static double limit_if_ran_out(const struct run *run)
{
    return run_ran_out_of_memory(run) ? run_real(run, FIELD_MEMORY_LIMIT) : NAN;
}

struct oom_cause steps_find_oom_cause(const struct job *job)
{
    struct oom_cause cause = {run_list_best(job->runs, limit_if_ran_out, 1)};
    for (size_t i = 0; i < job->steps.count; i++) {
        const struct run *step = job->steps.items[i];
        const struct run *run = run_ran_out_of_memory(step) ? step_job_run(job, step) : NULL;
        if (run != NULL && cause.ran_out == NULL &&
            !(run_real(step, FIELD_MEMORY_LIMIT) >= run_real(run, FIELD_MEMORY_LIMIT)))
            cause.ran_out = step;
    }
    if (cause.ran_out != NULL && run_is_step(cause.ran_out)) {
        cause.grew = run_has(cause.ran_out, FIELD_OOM_GROWTH) ? cause.ran_out : NULL;
        return cause;
    }
    /* The kernel kills the largest process, which need not be in the step that grew. */
    cause.grew = run_list_highest(job->steps, FIELD_OOM_GROWTH);
    const struct run *whole = run_list_highest(job->runs, FIELD_OOM_GROWTH);
    if (!(run_real(cause.grew, FIELD_OOM_GROWTH) >=
          0.1 * fmax(run_real(whole, FIELD_OOM_GROWTH), 0)))
        cause.grew = whole;
    return cause;
}
