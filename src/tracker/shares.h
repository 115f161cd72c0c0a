/* Per-CPU time on cgroup v2: each growth of cpu.usage, divided as perf counters measured it. */
#ifndef TRACKER_SHARES_H
#define TRACKER_SHARES_H

#include "tracker/model.h"

/* Whether this unit's per-CPU time has to come from here, v1 having no file for it. */
bool shares_apply(const struct tracker *tracker, const struct unit *unit);

/*
 * Matches the counters to `cpu_list`, or with null to all online CPUs. The unit's CPU usage must
 * have just been read and divided.
 */
void shares_cover(struct tracker *tracker, struct unit *unit, const char *cpu_list,
                  bool only_if_few);

/* Divides what the unit's CPU usage has grown by. Works after the cgroup has gone. */
void shares_divide(struct unit *unit);

/* Closes the counters. */
void shares_stop(struct tracker *tracker, struct unit *unit);
void shares_free(struct tracker *tracker, struct unit *unit);

/* "cpuacct", "perf" or "cpuset". */
const char *shares_source(const struct unit *unit);

#endif
