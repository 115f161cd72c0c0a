#include "tracker/unit.h"

#include "tracker/balance.h"
#include "tracker/inquiry.h"
#include "tracker/shares.h"

#include <stdlib.h>

struct unit *unit_new(struct group *group, struct unit *job, const struct batch_id *id)
{
    struct unit *unit = alloc_zeroed(1, sizeof *unit);
    unit->job = job != NULL ? job : unit;
    unit->scheduler = group->place.scheduler;
    unit->id = alloc_string(id->text);
    unit->path = alloc_string(group->node.cgroup.path);
    unit->start_ns = group->node.created_ns;
    unit->group = group;
    unit->source = group;
    unit->housekeeping = id->housekeeping;
    unit->provisional = id->provisional;
    unit->primary = id->primary;
    unit->references = 1;
    unit->exit_notice.fd = -1;
    unit->oom_notice.fd = -1;
    TAILQ_INIT(&unit->steps_on_agenda);
    TAILQ_INIT(&unit->unlisted_steps);
    if (job != NULL && id->primary)
        job->primary_step = unit;
    if (job != NULL)
        job->references++;
    else if (unit->scheduler->details_from_cgroup != NULL)
        unit->scheduler->details_from_cgroup(group->node.parent->name, unit->id,
                                             &unit->cgroup_details);
    return unit;
}

void unit_release(struct tracker *tracker, struct unit *unit)
{
    if (--unit->references > 0)
        return;
    inquiries_abandon(unit);
    if (!unit_is_job(unit))
        unit_release(tracker, unit->job);
    shares_free(tracker, unit);
    balance_free(unit);
    traffic_free(&unit->traffic);
    details_free(&unit->cgroup_details);
    details_free(&unit->hook_details);
    details_free(&unit->task_details);
    figures_free(&unit->figures);
    text_free(&unit->energy.asserted_gpus);
    free(unit->energy.holdings);
    free(unit->head_start);
    free(unit->id);
    free(unit->path);
    free(unit);
}

bool unit_has_many_steps(const struct unit *unit)
{
    size_t count = 0;
    const struct watch_node *node = NULL;
    if (!unit_is_job(unit) || unit->group == NULL)
        return false;
    TAILQ_FOREACH (node, &unit->group->node.children, sibling) {
        if (group_of(node)->unit != unit && ++count > MANY_STEPS)
            return true;
    }
    return false;
}

uint64_t group_key(const struct tracker *tracker, const struct group *group, size_t hierarchy)
{
    const struct cgroup *cgroup = &group->node.cgroup;
    return text_hash(cgroup->path) ^ tracker->hierarchies.items[hierarchy].key ^
           cgroup_identity(cgroup, hierarchy) * UINT64_C(0x9e3779b97f4a7c15);
}
