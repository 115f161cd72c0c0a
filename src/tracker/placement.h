/* Which cgroup, job and step a process is in. */
#ifndef TRACKER_PLACEMENT_H
#define TRACKER_PLACEMENT_H

#include "tracker/census.h"

struct process_cgroup {
    const char *path; /* null if the text has none */
    struct run *run;
};

/* From the text of /proc/PID/cgroup, which it cuts up, and which may be null. */
struct process_cgroup pid_to_job_parse(const struct tracker *tracker, char *cgroups);

/*
 * Gives every row its cgroup and unit, or none if a worker cannot read them all by the deadline.
 * While that worker is held up, later calls do not wait.
 */
void pid_to_job_fill(struct tracker *tracker, struct process_list *list, int64_t deadline_ns);

#endif
