#include "jobs/record/metric_choice.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/pcp/archive_writer.h"
#include "jobs/pcp/pmcd_client.h"

enum { PROC_DOMAIN = 3, DERIVED_DOMAIN = 511 };

const struct subtree usual_subtrees[] = {
    {AGENT_METRIC("job"), SCOPE_JOB},
    {AGENT_METRIC("step"), SCOPE_STEP},
    {AGENT_METRIC("group.cpu.count"), SCOPE_UNARCHIVED},
    {AGENT_METRIC("agent.config.linger"), SCOPE_UNARCHIVED},
    {AGENT_METRIC("node.power"), SCOPE_NODE},
    {AGENT_METRIC("node.energy"), SCOPE_NODE},
    {"hinv.cpu.clock", SCOPE_CPU},
    {"kernel.percpu.cpu.user", SCOPE_CPU},
    {"kernel.percpu.cpu.sys", SCOPE_CPU},
    {"kernel.percpu.cpu.idle", SCOPE_CPU},
    {"hinv.ncpu", SCOPE_NODE},
    {"kernel.all.uptime", SCOPE_NODE},
    {"kernel.all.load", SCOPE_NODE},
    {"kernel.all.cpu.user", SCOPE_NODE},
    {"kernel.all.cpu.nice", SCOPE_NODE},
    {"kernel.all.cpu.sys", SCOPE_NODE},
    {"kernel.all.cpu.intr", SCOPE_NODE},
    {"kernel.all.cpu.wait.total", SCOPE_NODE},
    {"kernel.all.cpu.steal", SCOPE_NODE},
    {"kernel.all.cpu.idle", SCOPE_NODE},
    {"mem.physmem", SCOPE_NODE},
    {"mem.util.used", SCOPE_NODE},
    {"mem.util.available", SCOPE_NODE},
    {"mem.util.cached", SCOPE_NODE},
    {"swap.used", SCOPE_NODE},
    {"disk.all.read_bytes", SCOPE_NODE},
    {"disk.all.write_bytes", SCOPE_NODE},
    {"network.all.in.bytes", SCOPE_NODE},
    {"network.all.out.bytes", SCOPE_NODE},
    {0},
};

/* Their instances or values are processes, cgroups, jobs, containers or sockets: anyone's. */
static const char *const revealing[] = {
    "linux_cgroups.proc.",
    "linux_cgroups.group.",
    "bcc.",
    "bpf.",
    "containers.",
    "docker.",
    "podman.",
    "kubernetes.",
    "slurm.",
    "nvidia.proc.",
    "pmcd.client.",
    "network.persocket.",
};

const char *metric_choice_error(const char *name, const pmDesc *description, pmID agent_metric)
{
    static const char of_others[] = "would show other users' processes or jobs";
    uint32_t domain = pmID_domain(description->pmid);
    if (domain == DERIVED_DOMAIN)
        return "is derived: list the metrics that it is made from";
    if (!format_takes_type(description->type))
        return "has a type that cannot be recorded";
    for (size_t i = 0; i < COUNT_OF(revealing); i++) {
        if (scan_literal(&name, revealing[i]))
            return of_others;
    }
    if (description->indom == PM_INDOM_NULL)
        return NULL;
    /* By number, since a namespace can give any metric a second name. */
    if (domain == PROC_DOMAIN ||
        (domain == pmID_domain(agent_metric) && !scan_literal(&name, AGENT_METRIC("node."))))
        return of_others;
    return NULL;
}
