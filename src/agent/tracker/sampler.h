/* Reads runs on the agent's own timer: often when young, then once a second or so. */
#ifndef AGENT_TRACKER_SAMPLER_H
#define AGENT_TRACKER_SAMPLER_H

#include "agent/tracker/run.h"

/* Samples the unit as if it had just started. */
void sampler_restart(struct tracker *tracker, struct run *run);
void sampler_start(struct tracker *tracker, struct run *run);

/* v1 counts a kill only in the victim's own cgroup, which soon goes, so ask to be told. */
void sampler_open_oom_eventfd(struct tracker *tracker, struct run *step);

#endif
