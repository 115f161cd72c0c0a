/* What a job's steps show together. A numbered step is one that srun started. */
#ifndef JOBS_MODEL_STEPS_H
#define JOBS_MODEL_STEPS_H

#include "jobs/model/job.h"

/* The time of the last attempt in which no numbered step ran. Not a number if it had none. */
struct step_gaps {
    double between_s;
    double around_s;     /* before the first, and after the last */
    double script_cpu_s; /* used by the other steps, at any time */
};

struct step_gaps steps_find_gaps(const struct job *job);

/* Whether a numbered step of the last attempt failed, though the script may have gone on. */
bool steps_have_failure(const struct job *job);

/* The run of the job on the step's host, or null. */
const struct run *step_job_run(const struct job *job, const struct run *step);

/* Whether srun gave the step a memory limit of its own, which the job's request does not change. */
bool step_has_own_limit(const struct job *job, const struct run *step);
/* The most that such steps had at once on one host, in bytes. */
double steps_most_own_limits(const struct job *job);

/* Either is a step, or the job's run on a host, or null. */
struct oom_cause {
    const struct run *ran_out; /* a step only if its limit is below its job's */
    const struct run *grew;
};

struct oom_cause steps_find_oom_cause(const struct job *job);

#endif
