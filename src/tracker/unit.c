#include "tracker/unit.h"

#include "tracker/balance.h"
#include "tracker/inquiry.h"
#include "tracker/shares.h"

#include <stdlib.h>

struct run *run_create(struct group *group, struct run *job, const struct batch_id *id)
{
    struct run *run = alloc_zeroed(1, sizeof *run);
    run->job = job != NULL ? job : run;
    run->scheduler = group->place.scheduler;
    run->id = alloc_string(id->text);
    run->path = alloc_string(group->node.cgroup.path);
    run->start_ns = group->node.created_ns;
    run->group = group;
    run->source = group;
    run->is_extern = id->is_extern;
    run->is_sluid = id->is_sluid;
    run->primary = id->primary;
    run->references = 1;
    run->pidfd.fd = -1;
    run->oom_eventfd.fd = -1;
    TAILQ_INIT(&run->pending_steps);
    TAILQ_INIT(&run->unlisted_steps);
    if (job != NULL && id->primary)
        job->primary_step = run;
    if (job != NULL)
        job->references++;
    else if (run->scheduler->details_from_cgroup != NULL)
        run->scheduler->details_from_cgroup(group->node.parent->name, run->id,
                                            &run->cgroup_details);
    return run;
}

void run_unref(struct tracker *tracker, struct run *run)
{
    if (--run->references > 0)
        return;
    proc_requests_cancel(run);
    if (!run_is_job(run))
        run_unref(tracker, run->job);
    percpu_perf_free(tracker, run);
    cpu_recovery_reset(run);
    fs_io_free(&run->fs_io);
    details_free(&run->cgroup_details);
    details_free(&run->hook_details);
    details_free(&run->task_details);
    figures_free(&run->figures);
    text_free(&run->energy.environment_gpus);
    free(run->energy.gpus);
    free(run->totals_baseline);
    free(run->id);
    free(run->path);
    free(run);
}

bool run_has_many_steps(const struct run *run)
{
    size_t count = 0;
    const struct watch_node *node = NULL;
    if (!run_is_job(run) || run->group == NULL)
        return false;
    TAILQ_FOREACH (node, &run->group->node.children, sibling) {
        if (group_of(node)->run != run && ++count > MANY_STEPS)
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
