/* Descriptors that the kernel feeds for one cgroup. Errors are negative errno values. */
#ifndef CGROUP_PROBES_H
#define CGROUP_PROBES_H

#include "cgroup/cgroup.h"

/*
 * A perf counter of the time that a v2 cgroup and its descendants spend on one CPU from now on.
 * It can still be read when the cgroup has gone.
 */
int probe_open_cpu_clock(int cgroup_fd, uint32_t cpu);
bool probe_read_cpu_clock(int fd, uint64_t *ns);

/* An eventfd that v1 signals when this cgroup or an ancestor runs out of memory, and at removal. */
int probe_open_oom_eventfd(const struct hierarchies *hierarchies, const struct cgroup *cgroup,
                           size_t hierarchy);

#endif
