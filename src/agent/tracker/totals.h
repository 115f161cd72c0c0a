/* Sums over the node's jobs, as they were last read. */
#ifndef AGENT_TRACKER_TOTALS_H
#define AGENT_TRACKER_TOTALS_H

#include <stdbool.h>
#include <stdint.h>

struct run;
struct tracker;

enum total {
    TOTAL_CPU_USAGE,
    TOTAL_CPU_USER,
    TOTAL_CPU_SYSTEM,
    TOTAL_OOM_KILLS,
    TOTAL_IO_READ,
    TOTAL_IO_WRITE,
    TOTAL_FS_READ,
    TOTAL_FS_WRITE,
    TOTAL_COUNTER_COUNT,

    TOTAL_JOBS = TOTAL_COUNTER_COUNT,
    TOTAL_CPUS,
    TOTAL_MEMORY_USAGE,
    TOTAL_MEMORY_NEEDED,
    TOTAL_MEMORY_LIMIT,
    TOTAL_COUNT
};

/* What a job's counters were at when they were first read. */
struct totals_baseline {
    bool is_known[TOTAL_COUNTER_COUNT];
    uint64_t values[TOTAL_COUNTER_COUNT];
};

struct totals {
    uint64_t departed[TOTAL_COUNTER_COUNT]; /* of the jobs that were dropped */
    uint64_t highest[TOTAL_COUNTER_COUNT];
    uint32_t node_cpus;
    int64_t cpus_expire_ns;
};

/* 0 if unknown. */
uint32_t totals_node_cpus(struct tracker *tracker);

/* From the hook, else its CPU set, else the whole node. 0 if unknown. */
uint32_t totals_job_cpus(struct tracker *tracker, const struct run *job);

/*
 * Starts the counters from 0, without what the jobs that were found had used. Prometheus takes a
 * counter that has fallen to have done so, and would show the difference as a spike.
 */
void totals_begin(struct tracker *tracker);

/* False if jobs are running, and none has such a figure, or one has no such limit. */
bool totals_get(struct tracker *tracker, enum total total, uint64_t *sum);

/* For a job that is being dropped: its counters stay in the sums. */
void totals_add_departed(struct tracker *tracker, const struct run *job);

#endif
