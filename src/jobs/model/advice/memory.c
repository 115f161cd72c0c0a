/* Limits, and so the figures here, are for one node. */
#include "jobs/model/advice/adviser.h"

#include "common/alloc.h"
#include "jobs/model/steps.h"

static const double tight_share = 0.9;
static const double swapped_share = 0.02;
static const double headroom = 1.2;
static const double growth_after_oom = 1.5;

/* How many of the CPUs, GPUs or nodes that memory was asked for by the run has. */
static double units_of(const char *per, const struct run *run)
{
    if (per == NULL || strcmp(per, "node") == 0)
        return 1;
    enum field field = strcmp(per, "cpu") == 0 ? FIELD_CPUS_ALLOCATED : FIELD_GPUS_ALLOCATED;
    bool is_known = run_number(run, field) > 0 &&
                    (field != FIELD_CPUS_ALLOCATED || !run_text_is(run, FIELD_CPUS_SOURCE, "node"));
    return is_known ? run_real(run, field) : NAN;
}

static double asked_each(const struct adviser *adviser)
{
    double bytes = run_real(&adviser->summary->facts, FIELD_MEMORY_REQUESTED_EACH);
    return bytes > 0 && adviser->plan->memory.per != NULL ? bytes : NAN;
}

/* Where nothing tells how many it had, the limit does. */
static double units_by_any_means(const struct adviser *adviser, const char *per,
                                 const struct run *run)
{
    double units = units_of(per, run);
    return isnan(units) ? run_memory_allowed(run) / asked_each(adviser) : units;
}

/* What to ask for each unit, for this much on the run's node. A limit can be below the request. */
static double each_for(const struct adviser *adviser, const struct run *run, double bytes)
{
    double units = units_by_any_means(adviser, adviser->plan->memory.per, run);
    return bytes / units * fmax(asked_each(adviser) * units / run_memory_allowed(run), 1);
}

static bool want(const struct adviser *adviser, const struct run *run, double bytes)
{
    struct memory_plan *memory = &adviser->plan->memory;
    double each = each_for(adviser, run, bytes);
    bool is_more = each > memory->wanted || (isnan(memory->wanted) && !isnan(each));
    memory->wanted = is_more ? each : memory->wanted;
    return is_more;
}

/* A step that has a part of the job's memory has the same part of a new request. */
static double on_node_for_step(const struct run *run, const struct run *step, double bytes)
{
    return bytes * run_real(run, FIELD_MEMORY_LIMIT) / run_real(step, FIELD_MEMORY_LIMIT);
}

/* srun refuses a step that asks for more than its job has left. */
static void plan_for_steps(const struct adviser *adviser)
{
    const struct job *job = adviser->summary->job;
    struct memory_plan *memory = &adviser->plan->memory;
    double own_limits = steps_most_own_limits(job);
    for (size_t i = 0; i < job->steps.count; i++) {
        const struct run *step = job->steps.items[i];
        const struct run *run = step_job_run(job, step);
        if (!(run_real(step, FIELD_MEMORY_LIMIT) < run_real(run, FIELD_MEMORY_LIMIT)))
            continue;
        double needed = fmin(run_memory_sufficient(step) + fmax(run_real(run, FIELD_SWAP_PEAK), 0),
                             run_memory_sufficient(run));
        memory->is_for_steps |=
            want(adviser, run,
                 step_has_own_limit(job, step) ? own_limits
                                               : on_node_for_step(run, step, headroom * needed));
    }
}

static const char *find_form(const struct adviser *adviser)
{
    static const char *const forms[] = {"cpu", "gpu", "node"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (run_text_is(&adviser->summary->facts, FIELD_MEMORY_REQUESTED_PER, forms[i]))
            return forms[i];
    }
    return NULL;
}

/* A charge that cache took up to the limit says nothing of what was needed. */
static double telling_bound(const struct run *run)
{
    bool is_telling =
        run_has(run, FIELD_MEMORY_SUFFICIENT) ||
        run_memory_sufficient(run) <
            fmax(run_memory_allowed(run) / 2, headroom * run_real(run, FIELD_MEMORY_NEEDED_PEAK));
    return is_telling ? run_memory_sufficient(run) : NAN;
}

bool advice_lacks_memory_figures(const struct adviser *adviser)
{
    return !all_have(adviser->runs, telling_bound) ||
           !all_have(adviser->runs, run_memory_efficiency) ||
           !sum_has(adviser->sum, FIELD_OOM_KILLS) ||
           sum_is_lower_bound(adviser->sum, FIELD_OOM_KILLS);
}

void plan_memory(const struct adviser *adviser)
{
    struct memory_plan *memory = &adviser->plan->memory;
    struct run_list runs = adviser->runs;
    memory->per = find_form(adviser);
    for (size_t i = 0; i < runs.count; i++) {
        if (isnan(units_by_any_means(adviser, memory->per, runs.items[i])))
            memory->per = NULL;
    }
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        double units = units_by_any_means(adviser, memory->per, run);
        memory->units = fmax(memory->units, units);
        memory->asked = fmin(memory->asked, run_memory_allowed(run) / units);
        double bound = fmax(run_memory_sufficient(run), run_real(run, FIELD_MEMORY_NEEDED_PEAK));
        if (!want(adviser, run, headroom * bound))
            continue;
        memory->host = runs.count > 1 ? run_text(run, FIELD_HOST) : NULL;
        memory->needed = run_real(run, FIELD_MEMORY_NEEDED_PEAK);
        memory->sufficient = bound;
        memory->working_set = run_real(run, FIELD_MEMORY_WORKING_SET);
        memory->limit = run_memory_allowed(run);
    }
    if (!isnan(asked_each(adviser)))
        memory->asked = asked_each(adviser);
    plan_for_steps(adviser);
    memory->may_cut = adviser->ran_to_end && !advice_lacks_memory_figures(adviser);
}

static void append_limit(struct text *text, const struct adviser *adviser, const char *before,
                         const struct run *run, double bytes)
{
    append_bytes(text, before, bytes);
    if (adviser->runs.count > 1 && run_has(run, FIELD_HOST))
        text_append_format(text, " on %s", run_text(run, FIELD_HOST));
}

static void append_growth(struct text *text, const struct run *grew)
{
    double seconds = run_real(grew, FIELD_OOM_GROWTH_TIME) / SECOND;
    if (grew == NULL || !(seconds > 0))
        return;
    double rate = run_real(grew, FIELD_OOM_GROWTH) / seconds;
    if (run_is_step(grew) && run_has(grew, FIELD_STEP))
        text_append_format(text, " Step %.24s", run_text(grew, FIELD_STEP));
    else
        text_append(text, " Its memory");
    append_bytes(text, " had grown by ", run_real(grew, FIELD_OOM_GROWTH));
    /* A rise that one or two samples saw may have been far quicker. */
    text_append(text, seconds < 10 ? " within " : " in ");
    units_append(text, UNIT_SECONDS, seconds, SPACING_PROSE);
    if (seconds >= 10) {
        bool by_minute = seconds >= 120;
        append_bytes(text, ", at ", by_minute ? 60 * rate : rate);
        text_append(text, by_minute ? " a minute" : " a second");
    }
    text_append(text, ".");
}

static double limit_if_killed(const struct run *run)
{
    return run_number(run, FIELD_OOM_KILLS) > 0 ? (double)run_number(run, FIELD_MEMORY_LIMIT) : NAN;
}

static void append_remedy(struct text *text, const struct adviser *adviser, const struct run *full)
{
    const struct job *job = adviser->summary->job;
    const struct run *run = run_is_step(full) ? step_job_run(job, full) : full;
    double bytes = growth_after_oom * run_real(full, FIELD_MEMORY_LIMIT);
    if (full == run || (run_has(run, FIELD_MEMORY_LIMIT) && !step_has_own_limit(job, full))) {
        want(adviser, run, on_node_for_step(run, full, bytes));
        text_append(text, " Ask for at least this");
        return;
    }
    char *request = request_spell_step_memory(bytes);
    text_append_format(text, " Give its srun at least %s%s.", request,
                       bytes > run_real(run, FIELD_MEMORY_LIMIT) ? ", and the job as much" : "");
    free(request);
}

void advise_on_oom(const struct adviser *adviser)
{
    const struct run *run = run_list_best(adviser->runs, limit_if_killed, 1);
    if (run == NULL)
        return;
    struct oom_cause cause = steps_find_oom_cause(adviser->summary->job);
    /* With no high-water mark, nothing shows that it stayed under its limit. */
    if (cause.ran_out == NULL && run_has(run, FIELD_MEMORY_LIMIT) &&
        isnan(run_memory_sufficient(run)))
        cause.ran_out = run;
    double kills = sum_real(adviser->sum, FIELD_OOM_KILLS);
    struct text text = {0};
    text_append_format(&text, "%s%.0f %s killed because memory ran out",
                       sum_is_lower_bound(adviser->sum, FIELD_OOM_KILLS) ? "At least " : "", kills,
                       kills > 1 ? "processes were" : "process was");
    if (cause.ran_out != NULL) {
        if (run_is_step(cause.ran_out) && run_has(cause.ran_out, FIELD_STEP))
            text_append_format(&text, ", at step %.24s's", run_text(cause.ran_out, FIELD_STEP));
        else
            text_append(&text, ", at the");
        append_limit(&text, adviser, " limit of ", cause.ran_out,
                     run_real(cause.ran_out, FIELD_MEMORY_LIMIT));
        text_append(&text, ".");
    } else if (run_has(run, FIELD_MEMORY_LIMIT)) {
        append_limit(&text, adviser, ", though the job stayed under its limit of ", run,
                     run_real(run, FIELD_MEMORY_LIMIT));
        text_append(&text, ": a step's own limit was reached, or the node ran out.");
    } else {
        text_append(&text, ". No limit of the job's own was seen: perhaps a step's was reached, or "
                           "the node ran out.");
    }
    append_growth(&text, cause.grew);
    if (cause.ran_out != NULL)
        append_remedy(&text, adviser, cause.ran_out);
    advise(adviser, "oom", "%s", text.data);
    text_free(&text);
}

/* The kernel also swaps when the node is short of memory, which a larger request would not mend. */
static double swap_at_limit(const struct run *run)
{
    double swap = run_real(run, FIELD_SWAP_PEAK);
    double allowed = run_memory_allowed(run);
    return swap >= swapped_share * allowed && run_memory_sufficient(run) >= tight_share * allowed
               ? swap
               : NAN;
}

/* While there is cache to drop, going above memory.high costs nothing. */
static double hits_while_full(const struct run *run)
{
    double hits = run_real(run, FIELD_MEMORY_HIGH_HITS);
    return hits > 0 && run_real(run, FIELD_MEMORY_NEEDED_PEAK) >=
                           tight_share * run_real(run, FIELD_MEMORY_HIGH)
               ? hits
               : NAN;
}

bool advise_on_tight_memory(const struct adviser *adviser)
{
    const struct run *swapped = run_list_best(adviser->runs, swap_at_limit, 1);
    const struct run *slowed = run_list_best(adviser->runs, hits_while_full, 1);
    const struct run *fullest = adviser->summary->fullest;
    struct text text = {0};
    if (swapped != NULL) {
        append_limit(&text, adviser, "The job filled its ", swapped, run_memory_allowed(swapped));
        append_bytes(&text, ", and had ", run_real(swapped, FIELD_SWAP_PEAK));
        advise(adviser, "memory_swap", "%s more in swap, which is slow. Ask for more", text.data);
    } else if (slowed != NULL) {
        append_bytes(&text, "The job needed ", run_real(slowed, FIELD_MEMORY_NEEDED_PEAK));
        append_limit(&text, adviser, ", and the kernel slowed it down above its memory.high of ",
                     slowed, run_real(slowed, FIELD_MEMORY_HIGH));
        advise(adviser, "memory_throttled", "%s. Ask for more", text.data);
    } else if (sum_amount(adviser->sum, FIELD_OOM_KILLS) == 0 && fullest != NULL &&
               run_memory_efficiency(fullest) >= tight_share) {
        append_bytes(&text, "The job needed ", run_real(fullest, FIELD_MEMORY_NEEDED_PEAK));
        append_bytes(&text, " of its ", run_real(fullest, FIELD_MEMORY_LIMIT));
        advise(adviser, "memory_low", "%s of memory%s%s. Ask for more", text.data,
               adviser->runs.count > 1 ? " on " : "",
               adviser->runs.count > 1 ? host_of(fullest) : "");
    }
    text_free(&text);
    return swapped != NULL || slowed != NULL;
}
