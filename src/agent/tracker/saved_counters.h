/* What the agent has worked out for a live run and the kernel does not keep, across a restart. */
#ifndef AGENT_TRACKER_SAVED_COUNTERS_H
#define AGENT_TRACKER_SAVED_COUNTERS_H

#include "agent/tracker/run.h"

/* Whether these fields of the run could fall at a restart, had they been served and not noted. */
bool saved_counters_include(const struct run *run, field_set fields);

/* Hands the listener one line of text, if it differs from the last. */
void saved_counters_save(struct tracker *tracker, struct run *run);

/* For a run that is being listed. A line that is malformed is ignored. */
void saved_counters_restore(struct tracker *tracker, struct run *run, const char *counters);

/* A job's `boot_time_ns`, or if they lack it, that by the clock as it is now. */
int64_t saved_counters_boot_time(const char *counters);

#endif
