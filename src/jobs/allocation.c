#include "jobs/allocation.h"

#include "jobs/pcp/fetch_result.h"

struct allocation allocation_of_job(int64_t allocated, int64_t in_cpuset, int64_t in_node)
{
    if (allocated > 0)
        return (struct allocation){allocated, CPUS_FROM_HOOK};
    if (in_cpuset > 0 && in_cpuset != in_node)
        return (struct allocation){in_cpuset, CPUS_FROM_CPUSET};
    if (in_node > 0)
        return (struct allocation){in_node, CPUS_OF_NODE};
    return (struct allocation){UNKNOWN, CPUS_UNKNOWN};
}

struct allocation allocation_of_step(struct allocation job, int64_t in_cpuset)
{
    if (in_cpuset > 0 && (job.source == CPUS_UNKNOWN || in_cpuset < job.cpus))
        return (struct allocation){in_cpuset, CPUS_FROM_CPUSET};
    return job;
}

const char *allocation_source_name(struct allocation allocation)
{
    static const char *const names[] = {
        [CPUS_FROM_HOOK] = "hook", [CPUS_FROM_CPUSET] = "cpuset", [CPUS_OF_NODE] = "node"};
    return names[allocation.source];
}
