/* Counters of the whole node, from /proc under the configured root. */
#ifndef AGENT_PROCFS_NODE_H
#define AGENT_PROCFS_NODE_H

#include "agent/cgroup/cpus.h"

/* These files are slow to read on a large node, so jobs that are read together share a copy. */
struct node_counters {
    const char *root;
    uint64_t cpu_count;
    bool has_multi_gen_lru;
    int64_t vmstat_read_ns;
    uint64_t huge_faults;
    int64_t stat_read_ns;
    struct cpu_times busy;
};

void node_counters_init(struct node_counters *node, const char *root);
void node_counters_free(struct node_counters *node);

/* Always reads afresh. */
bool node_read_oom_kills(struct node_counters *node, uint64_t *count);

/* Page faults that took a transparent huge page. An old count is from the last second. */
uint64_t node_huge_faults(struct node_counters *node, bool may_be_old);

/* Time that tasks or a hypervisor have had of each CPU. Empty if the host does not say. */
const struct cpu_times *node_busy_times(struct node_counters *node);

#endif
