#include "jobs/model/advice/advice.h"

#include "jobs/model/advice/adviser.h"
#include "jobs/model/json.h"
#include "jobs/model/steps.h"

#include <stdio.h>

/* Below this, starting up can be most of what a job does. */
enum { MIN_JUDGED_S = 300 };

static const double tight_time_share = 0.9;
static const double growth_after_timeout = 2;

json_t *advise(const struct adviser *adviser, const char *kind, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return advice_add(adviser->advice, kind, text);
}

/* Slurm's DEADLINE is a timeout too, but can come long before the limit. */
static void advise_on_timeout(const struct adviser *adviser, bool has_escaped)
{
    const struct summary *summary = adviser->summary;
    if (strcmp(summary_outcome(summary), "timeout") != 0 ||
        !(summary->time_efficiency >= tight_time_share))
        return;
    struct text limit = {0};
    units_append(&limit, UNIT_SECONDS, adviser->plan->time.limit_s, SPACING_PROSE);
    if (adviser->runs.count > 0 && summary->is_complete && !has_escaped &&
        advice_is_idle(adviser)) {
        advise(adviser, "timeout_idle",
               "Its time limit of %s ended the job. It had done next to nothing, so more time is "
               "unlikely to help.",
               limit.data);
    } else {
        adviser->plan->time.more_s = growth_after_timeout * adviser->plan->time.limit_s;
        advise(adviser, "timeout",
               "Its time limit of %s ended the job. Save checkpoints, or ask for more, as far as "
               "the partition allows",
               limit.data);
    }
    text_free(&limit);
}

static void advise_on_tight_time(const struct adviser *adviser)
{
    double share = adviser->summary->time_efficiency;
    if (adviser->ran_to_end && share >= tight_time_share)
        advise(adviser, "time_low", "The job took %.0f%% of its time limit. Ask for more",
               100 * share);
}

static struct request_plan begin_plan(const struct summary *summary)
{
    const struct run *facts = &summary->facts;
    const char *id = run_text(facts, FIELD_ID);
    struct request_plan plan = {
        .outcome_is_known = run_has(facts, FIELD_OUTCOME),
        .has_several_nodes =
            run_number(facts, FIELD_NODES) > 1 || attempt_host_count(summary->last) > 1,
        .memory = {.units = 1, .asked = NAN, .wanted = NAN, .id = id},
        .cpus.fewer = NAN,
        /* A job that was requeued may have gone on from a checkpoint, so all attempts count. */
        .time = {id, summary->elapsed_s, run_real(facts, FIELD_TIME_LIMIT), 1, NAN},
    };
    if (run_text_is(facts, FIELD_SCHEDULER, "slurm"))
        plan.syntax = SYNTAX_SLURM;
    else if (run_text_is(facts, FIELD_SCHEDULER, "lsf"))
        plan.syntax = SYNTAX_LSF;
    else if (run_text_is(facts, FIELD_SCHEDULER, "pbs"))
        plan.syntax = SYNTAX_PBS;
    return plan;
}

/* A script goes on after a step has failed or been killed, and then often exits with 0. */
static bool ran_to_end(const struct summary *summary)
{
    const char *outcome = summary_outcome(summary);
    return (strcmp(outcome, "completed") == 0 || strcmp(outcome, "unknown") == 0) &&
           summary->is_complete && sum_amount(&summary->sum, FIELD_OOM_KILLS) == 0 &&
           !steps_have_failure(summary->job);
}

static bool gives_advice(const struct adviser *adviser, void (*give)(const struct adviser *))
{
    size_t before = json_array_size(adviser->advice);
    give(adviser);
    return json_array_size(adviser->advice) > before;
}

static void judge(const struct adviser *adviser, bool has_escaped, bool on_memory, json_t *object)
{
    size_t before = json_array_size(adviser->advice);
    bool waited_for_memory = !has_escaped && advise_on_tight_memory(adviser);
    on_memory |= json_array_size(adviser->advice) > before;
    bool on_cpus = has_escaped || waited_for_memory || gives_advice(adviser, advise_on_cpus);
    advise_on_gpus(adviser);
    advise_on_tight_time(adviser);

    if (!adviser->ran_to_end && !adviser->summary->is_running)
        json_object_set_new(object, "cut_short", json_true());
    json_t *unjudged = array_new();
    if (!on_cpus && advice_lacks_cpu_figures(adviser))
        array_add_text(unjudged, "CPUs");
    if (!on_memory && !has_escaped && advice_lacks_memory_figures(adviser))
        array_add_text(unjudged, "memory");
    if (advice_lacks_gpu_figures(adviser))
        array_add_text(unjudged, "GPUs");
    if (json_array_size(unjudged) > 0)
        json_object_set(object, "unjudged", unjudged);
    json_decref(unjudged);
}

struct request_plan advice_find(const struct summary *summary, json_t *object)
{
    struct request_plan plan = begin_plan(summary);
    const struct adviser *adviser = &(struct adviser){
        summary, &summary->sum,      summary->job->runs, json_object_get(object, "advice"),
        &plan,   ran_to_end(summary)};
    if (summary->job->runs.count == 0) {
        advise_on_timeout(adviser, false);
        object_set_text(object, "no_verdict",
                        run_has(&summary->facts, FIELD_START) ? "unmeasured" : "not_started");
        return plan;
    }
    plan_memory(adviser);
    plan.time.may_cut = adviser->ran_to_end;

    /* These hold for any job. The rest need one that is complete and long enough. */
    bool on_memory = gives_advice(adviser, advise_on_oom);
    bool has_escaped = advise_on_escaped_work(adviser);
    advise_on_timeout(adviser, has_escaped);
    advise_on_gpu_errors(adviser);
    plan.memory.may_cut &= !has_escaped;
    plan.is_judged = summary->is_complete && summary->elapsed_s >= MIN_JUDGED_S;
    if (plan.is_judged)
        judge(adviser, has_escaped, on_memory, object);
    else
        object_set_text(object, "no_verdict", summary->is_complete ? "short" : "incomplete");
    return plan;
}

void advice_give(const struct summary *summary, json_t *object)
{
    struct request_plan plan = advice_find(summary, object);
    request_plan_advise(&plan, json_object_get(object, "advice"));
}

bool advice_is_on_waste(const json_t *object, enum waste waste)
{
    static const char *const kinds[WASTE_COUNT] = {
        [WASTE_CPU] = "idle,timeout_idle,piled,step_gaps,one_core,serial,cpu_low,imbalance",
        [WASTE_MEMORY] = "memory_high",
        [WASTE_GPU] = "gpu_unused,gpu_low"};
    const json_t *advice = json_object_get(object, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        if (text_list_has(kinds[waste], member_text(json_array_get(advice, i), "kind")))
            return true;
    }
    return false;
}
