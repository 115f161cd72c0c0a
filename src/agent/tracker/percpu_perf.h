/* Per-CPU time on cgroup v2: each growth of cpu.usage, divided as perf counters measured it. */
#ifndef AGENT_TRACKER_PERCPU_PERF_H
#define AGENT_TRACKER_PERCPU_PERF_H

#include "agent/tracker/run.h"

/* Whether this run's per-CPU time has to come from here, v1 having no file for it. */
bool percpu_perf_applies(const struct tracker *tracker, const struct run *run);

/*
 * Matches the counters to `cpu_list`, or with null to all online CPUs. The run's CPU usage must
 * have just been read and divided.
 */
void percpu_perf_set_cpus(struct tracker *tracker, struct run *run, const char *cpu_list,
                          bool only_if_few);

/* Divides what the run's CPU usage has grown by. Works after the cgroup has gone. */
void percpu_perf_divide(struct run *run);

/* Closes the counters. */
void percpu_perf_stop(struct tracker *tracker, struct run *run);
void percpu_perf_free(struct tracker *tracker, struct run *run);

/* "cpuacct", "perf" or "cpuset". */
const char *percpu_perf_source(const struct run *run);

#endif
