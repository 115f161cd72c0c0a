/* Sums over the node's jobs, as they were last read. */
#ifndef AGENT_TRACKER_TOTALS_H
#define AGENT_TRACKER_TOTALS_H

#include "agent/tracker/run.h"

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
