/*
 * Joins runs into jobs. This is the only place that decides which runs are copies of one record,
 * which are one job, which attempt each is in, whose word counts, and whether a node is missing.
 * docs/reference/ledger.md gives the rules.
 */
#ifndef JOBS_MODEL_JOB_H
#define JOBS_MODEL_JOB_H

#include "jobs/model/run.h"

/* The longest that a requeued job is taken to wait for its next attempt. */
#define MAX_REQUEUE_NS (30 * DAY)

/* The fields that say which job it is, and whose. */
#define JOB_IDENTITY                                                                               \
    FIELD_SET(FIELD_CLUSTER, FIELD_SCHEDULER, FIELD_JOB, FIELD_ARRAY, FIELD_NAME, FIELD_UID,       \
              FIELD_USER, FIELD_ACCOUNT, FIELD_ACCOUNT_SOURCE, FIELD_PARTITION, FIELD_HET,         \
              FIELD_QOS)

/* Views of runs that someone else owns. One of `runs` and `scheduler_runs` may be empty. */
struct job {
    struct run_list runs;           /* the nodes', by attempt, host and start */
    struct run_list steps;          /* by attempt, step, host and start: so the scheduler's first */
    struct run_list scheduler_runs; /* by attempt and start */
    bool has_other_account_on_nodes; /* than the scheduler's */
};

/* Views too. */
struct attempt {
    int64_t number;
    struct run_list runs;
    /* Several if the job was resized, or if its next attempt never started. */
    struct run_list scheduler_runs;
};

/* Keeps the best copy of each record, with the details of the others, and frees those. */
void job_drop_copies(struct run_list *runs);

/*
 * Sorts runs that have one id into jobs: ids wrap, and clusters use the same ones. Each job's runs
 * then stand together, by start, and the job that started first comes first.
 */
void job_split(struct run_list runs);
/* After job_split: the runs of the job that `runs.items[position]` is in. */
struct run_list job_runs_at(struct run_list runs, size_t position);
/* Both of these, for the job of a run that is among them. */
struct run_list job_runs_with(struct run_list runs, const struct run *known);

/* A run that ended before this time is not of the job whose first known run is `first`. */
int64_t job_earliest_end(const struct run *first);

/*
 * Makes one job of runs from job_runs_at, which it sorts again. Each run gets an `attempt`, and
 * the job's owner, account, partition and outcome, whose texts it borrows from the run that had
 * them. Of `steps`, which may be null, the job's own are moved to the front.
 */
struct job job_join(struct run_list runs, struct run_list *steps);

/* Steps through the attempts, from all zeros. False, with no change, after the last. */
bool job_next_attempt(const struct job *job, struct attempt *attempt);
struct attempt job_last_attempt(const struct job *job);
/* Leaves only that attempt in the job. False, with no change, if there is none such. */
bool job_keep_attempt(struct job *job, int64_t attempt);

/* The run that started first. */
const struct run *job_first_run(const struct job *job);
/* The run that speaks for the job in this field. */
const struct run *job_source_of(const struct job *job, enum field field);

/* The scheduler's last record of the attempt that started, or else its last; or null. */
const struct run *attempt_scheduler_run(struct attempt attempt);
/* The scheduler's, or else from the first node's start to the last one's end, less suspension. */
double attempt_elapsed_s(struct attempt attempt);
int64_t attempt_suspended_s(struct attempt attempt);
/* Whether it started, and no node has a record of it. */
bool attempt_is_unrecorded(struct attempt attempt);

/* These take the nodes' runs of one attempt of a job or step. */

/* A host has several runs if the cgroup went and came back. Its last has what it holds now. */
bool attempt_is_hosts_last(struct run_list attempt, size_t position);
size_t attempt_host_count(struct run_list attempt);
/* Whether fewer hosts have a run than the job was given. */
bool attempt_lacks_nodes(struct run_list attempt);

#endif
