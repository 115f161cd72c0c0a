/* Who runs in a job or a step, which gives its state and, on v2, its owner. */
#ifndef TRACKER_OCCUPANCY_H
#define TRACKER_OCCUPANCY_H

#include "tracker/model.h"

enum occupancy {
    OCCUPANCY_EMPTY,
    OCCUPANCY_SCHEDULER, /* its daemons, or root's processes in a housekeeping step */
    OCCUPANCY_USER,
};

struct occupants {
    enum occupancy level;
    uint32_t pid;     /* one whose exit may end the unit, or 0 */
    bool before_exec; /* it is a task that is still a copy of the daemon */
};

/* Looks at the unit's own directories: for a job, not at its steps. */
struct occupants occupancy_look(struct tracker *tracker, struct unit *unit);

/* Sets unit->occupancy, with a job's steps taken into account. */
void occupancy_update(struct tracker *tracker, struct unit *unit);

/* "running", "idle", "stale" or "ended", as of the latest update. */
const char *occupancy_state(const struct unit *unit);
bool occupancy_is_stale(const struct unit *unit);

/* Null while it is not known. */
const struct user *occupancy_owner(struct tracker *tracker, struct unit *unit);

#endif
