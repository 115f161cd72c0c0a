/* Who runs in a job or a step, which gives its state and, on v2, its owner. */
#ifndef AGENT_TRACKER_STATE_H
#define AGENT_TRACKER_STATE_H

#include "agent/tracker/run.h"

enum run_state {
    STATE_EMPTY,
    STATE_SCHEDULER_ONLY, /* its daemons, or root's processes in a housekeeping step */
    STATE_RUNNING,
};

struct scan_result {
    enum run_state level;
    uint32_t pid;     /* one whose exit may end the unit, or 0 */
    bool before_exec; /* it is a task that is still a copy of the daemon */
};

/* Looks at the unit's own directories: for a job, not at its steps. */
struct scan_result state_scan(struct tracker *tracker, struct run *run);

/* Sets unit->occupancy, with a job's steps taken into account. */
void state_update(struct tracker *tracker, struct run *run);

/* "running", "idle", "stale" or "ended", as of the latest update. */
const char *state_name(const struct run *run);
bool state_is_stale(const struct run *run);

/* Null while it is not known. */
const struct user *state_owner(struct tracker *tracker, struct run *run);

#endif
