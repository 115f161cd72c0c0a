/* A job's details, from the sources in order of trust: its cgroup, the hooks, a task. */
#ifndef AGENT_TRACKER_JOB_DETAILS_H
#define AGENT_TRACKER_JOB_DETAILS_H

#include "agent/batch/details.h"

struct run;
struct tracker;

struct job_details {
    struct details from_cgroup;
    struct details from_hook;
    struct details from_task;
    bool task_is_final;
    int64_t hook_stamp;       /* differs when the hook's record does */
    struct run *primary_step; /* while it lives */
};

/* Reads what the scheduler's hooks have left for the job, if that is new. */
void job_details_read_hooks(struct tracker *tracker, struct run *job);

/* For jobs that ended lately: the Epilog runs when their cgroups have gone. */
void job_details_read_epilogs(struct tracker *tracker);

/* Whether any hook has run since boot. */
bool job_details_hooks_have_run(const struct tracker *tracker);

/* The most trusted source that states the detail, or null. */
const struct details *job_details_source(const struct run *job, enum detail detail);

/* For a job that is known by its SLUID: the number that a hook has left under that. */
bool job_details_find_number(struct tracker *tracker, const struct run *job, uint32_t *number);

#endif
