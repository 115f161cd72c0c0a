/* Whether the scheduler has frozen a job or a step, as "scontrol suspend" does, and for how long.
 */
#ifndef AGENT_TRACKER_SUSPENSION_H
#define AGENT_TRACKER_SUSPENSION_H

#include "agent/tracker/job_energy.h"

struct run;
struct tracker;

/* Times are monotonic. All zeros is a run that was never suspended. */
struct suspension {
    bool is_frozen;        /* its own cgroup is */
    uint32_t frozen_steps; /* of a job */
    int64_t since_ns;      /* 0 unless it is suspended */
    int64_t resumed_ns;
    int64_t earlier_ns; /* the length of the suspensions that are over */
};

/* Whether the scheduler freezes a cgroup by writing to the file of this name. */
bool suspension_is_set_by(const char *file);

/* Reads that file, and updates the run and its job. For a run that has ended, it stops the count.
 */
void suspension_update(struct tracker *tracker, struct run *run);

bool suspension_is_on(const struct run *run);
int64_t suspension_total_ns(const struct run *run);

/* The latest part of a job's life in which it was not suspended. */
struct span suspension_last_active(const struct run *job);

/* Appends nothing for a run that was never suspended. docs/internals/storage.md has the format. */
void suspension_format(const struct run *run, struct text *counters);
void suspension_restore(struct run *run, const char *counters);

#endif
