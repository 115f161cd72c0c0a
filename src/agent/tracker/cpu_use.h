/* How a job's CPUs were used: how many cores they are, and what others took of them. */
#ifndef AGENT_TRACKER_CPU_USE_H
#define AGENT_TRACKER_CPU_USE_H

#include "agent/cgroup/sample.h"

struct run;
struct tracker;

/* Both are 0 if the core of any CPU is not known. */
uint32_t cores_in_list(struct topology *topology, const char *list);
/* Those that had at least a tenth as much time as the busiest. */
uint32_t cores_used(struct topology *topology, const struct cpu_times *times);

struct cpu_others {
    uint64_t ns;
    bool is_known;
    bool has_started;

    int64_t balance_ns; /* can fall, since the node's times come in ticks */
    uint64_t list_hash; /* these four are as at the last update */
    uint64_t busy_ns;
    uint64_t own_ns;
    int64_t suspended_ns;
};

#define FIELDS_CPU_OTHERS (FIELDS(CPU_USAGE) | FIELDS(CPU_COUNT))

/* For a job whose FIELDS_CPU_OTHERS have just been read, or are final. */
void cpu_others_update(struct tracker *tracker, struct run *job);

#endif
