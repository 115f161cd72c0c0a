/* Which cgroup, job and step a process is in. */
#ifndef TRACKER_PLACEMENT_H
#define TRACKER_PLACEMENT_H

#include "tracker/census.h"

struct placement {
    const char *path; /* null if the text has none */
    struct unit *unit;
};

/* From the text of /proc/PID/cgroup, which it cuts up, and which may be null. */
struct placement placement_from(const struct tracker *tracker, char *cgroups);

/*
 * Gives every row its cgroup and unit, or none if a worker cannot read them all by the deadline.
 * While that worker is held up, later calls do not wait.
 */
void placement_fill(struct tracker *tracker, struct census *census, int64_t deadline_ns);

#endif
