/* What a job is billed: the scheduler's allocation for each attempt that has one, or the nodes'. */
#ifndef JOBS_MODEL_BILLING_H
#define JOBS_MODEL_BILLING_H

#include "jobs/model/job.h"
#include "jobs/model/sum.h"

/* The part has its run and flags, and is yet to be cut. */
typedef void (*part_visitor)(struct run_part *part, struct attempt attempt, void *context);

/* Visits the runs that started, the nodes' and the scheduler's. Together they bill the job once. */
void billing_visit_parts(const struct job *job, uint64_t serial, part_visitor visit, void *context);

/*
 * Divides a part of the scheduler's among the hosts in its list: as they recorded their own
 * allocations or, if one did not, evenly. Each piece has a `host`, and they add up exactly.
 */
void billing_visit_hosts(const struct run_part *part, struct attempt attempt,
                         void (*visit)(struct run *piece, const struct run_part *part,
                                       void *context),
                         void *context);

/* The ways in which the scheduler and the nodes can disagree on a job. */
enum disagreement {
    DISAGREE_UNRECORDED,
    DISAGREE_UNKNOWN_JOB,
    DISAGREE_NODES,
    DISAGREE_CPUS,
    DISAGREE_GPUS,
    DISAGREE_TIME,
    DISAGREE_ACCOUNT,
    DISAGREEMENT_COUNT
};
extern const char *const disagreement_names[DISAGREEMENT_COUNT];

/*
 * A bit for each. `is_imported` says whether the scheduler's records of what ended at a time are
 * at hand: where they are not, it cannot be said to lack one.
 */
unsigned billing_disagreements(const struct job *job,
                               bool (*is_imported)(int64_t end_ns, void *context), void *context);

#endif
