#include "jobs/report/advice.h"

#include "jobs/output/writer.h"
#include "jobs/report/fields.h"
#include "jobs/report/verdicts.h"

#include <math.h>

/* Below this, starting up can be most of what a job does. */
enum { SHORTEST_JUDGED_S = 300 };

static const char *obstacle(const json_t *facts)
{
    if (!member_is_true(facts, "complete"))
        return "incomplete";
    return member_number(facts, "elapsed_s") >= SHORTEST_JUDGED_S ? NULL : "short";
}

/* Returns whether it gave any. */
static bool consult(json_t *facts, void (*verdict)(json_t *facts))
{
    size_t before = json_array_size(json_object_get(facts, "advice"));
    verdict(facts);
    return json_array_size(json_object_get(facts, "advice")) > before;
}

void advice_give(json_t *facts)
{
    bool on_memory = consult(facts, verdict_on_oom);
    verdict_on_gpu_errors(facts);
    object_set_text(facts, "no_verdict", obstacle(facts));
    if (obstacle(facts) != NULL)
        return;
    on_memory |= consult(facts, verdict_on_tight_memory);
    bool on_cpus = consult(facts, verdict_on_cpus);
    verdict_on_gpus(facts);
    verdict_on_spare_memory(facts);

    json_t *unjudged = array_new();
    if (!on_cpus &&
        (!verdict_can_use(facts, "cpu_efficiency") || member_is(facts, "cpus_source", "node")))
        array_add_text(unjudged, "CPUs");
    if (!on_memory &&
        (!verdict_can_use(facts, "memory_efficiency") || !verdict_can_use(facts, "oom_kills")))
        array_add_text(unjudged, "memory");
    if (verdict_has_gpus(facts) &&
        (!verdict_can_use_gpus(facts) || isnan(member_number(facts, "gpu_utilization"))))
        array_add_text(unjudged, "GPUs");
    if (json_array_size(unjudged) > 0)
        json_object_set(facts, "unjudged", unjudged);
    json_decref(unjudged);
}
