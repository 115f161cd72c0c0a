/* A job's details, from the sources in order of trust: its cgroup, the hooks, a task. */
#ifndef TRACKER_DOSSIER_H
#define TRACKER_DOSSIER_H

#include "tracker/model.h"

/* Reads what the scheduler's hooks have left for the job, if that is new. */
void job_details_read_hooks(struct tracker *tracker, struct run *job);

/* For jobs that ended lately: the Epilog runs when their cgroups have gone. */
void job_details_read_epilogs(struct tracker *tracker);

/* Whether any hook has run since boot. */
bool job_details_hooks_have_run(const struct tracker *tracker);

/* The most trusted source that states the detail, or null. */
const struct details *job_details_source(const struct run *job, enum detail detail);

#endif
