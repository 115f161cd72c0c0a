/* A job's details, from the sources in order of trust: its cgroup, the hooks, a task. */
#ifndef AGENT_TRACKER_JOB_DETAILS_H
#define AGENT_TRACKER_JOB_DETAILS_H

#include "agent/batch/details.h"
#include "agent/tracker/event_loop.h"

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

/* For a job whose directory is named by Slurm's SLUID, and not by its id. */
struct sluid_lookup {
    bool is_awaited;
    struct timer timer;
    int64_t deadline_ns;
    struct sluid_task *task;
};

/* Reads what the scheduler's hooks have left for the job, if that is new. */
void job_details_read_hooks(struct tracker *tracker, struct run *job);

/* For jobs that ended lately: the Epilog runs when their cgroups have gone. */
void job_details_read_epilogs(struct tracker *tracker);

/* Whether any hook has run since boot. */
bool job_details_hooks_have_run(const struct tracker *tracker);

/* The most trusted source that states the detail, or null. */
const struct details *job_details_source(const struct run *job, enum detail detail);

/* The id of a job whose directory does not give it: its daemon's process title does. */

/* The look-up ends within a second, with the id or without, and the job can then be listed. */
void sluid_start_lookup(struct tracker *tracker, struct run *job);
void sluid_end_lookup(struct tracker *tracker, struct run *job);

#endif
