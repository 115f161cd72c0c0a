/*
 * Joins runs into jobs as they are read. Days must come newest first: a run's start then says how
 * far back the rest of its job can lie, so memory does not grow with the period.
 */
#ifndef JOBS_MODEL_JOB_STREAM_H
#define JOBS_MODEL_JOB_STREAM_H

#include "jobs/model/hash.h"
#include "jobs/model/job.h"

/* Set the first two, and leave the rest zero. */
struct job_stream {
    void (*visit)(const struct job *job, void *context); /* the runs are freed afterwards */
    void *context;
    struct hash_table index;
    struct pending **pending;
    size_t count;
    size_t capacity;
    size_t count_when_flushed;
    struct run_list scratch;
};

/* Makes it quicker to add the run a little later. */
void job_stream_prefetch(const struct job_stream *stream, const struct run *run);
/* Takes over the run, which must be a job's. */
void job_stream_add(struct job_stream *stream, struct run *run);
/* Says that all runs still to come ended before this time. */
void job_stream_advance(struct job_stream *stream, int64_t horizon_ns);
/* Visits the remaining jobs, and frees everything. */
void job_stream_finish(struct job_stream *stream);

#endif
