/* Asks workers about a job's processes: their environment, I/O counters and programs. */
#ifndef AGENT_TRACKER_PROC_REQUESTS_H
#define AGENT_TRACKER_PROC_REQUESTS_H

#include "common/clock.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct run;
struct tracker;

struct proc_requests {
    bool environment_was_read;
    uint8_t environment_tries;
    int64_t environment_retry_ns;

    /* Of a job. Each is null unless a worker has it. */
    struct proc_request *environment;
    struct proc_request *fs_io;
    int64_t fs_io_asked_ns;
    struct event_rate fs_io_rate;
    bool has_unread_exit; /* since the last request for I/O counters */
    bool has_sampled;
    bool fs_io_has_gaps;
    size_t ended_steps;    /* but for the extern step */
    size_t finished_steps; /* whose tasks were counted up to their exit */
};

bool proc_requests_want_environment(const struct tracker *tracker, const struct run *run);

/* `pid` is a process of the user's in the run. Does nothing once the job's details are known. */
void proc_request_environment(struct tracker *tracker, struct run *run, uint32_t pid);

/* Does nothing while the last request is unanswered, or if it is younger than `max_age_ns`. */
void proc_request_fs_io(struct tracker *tracker, struct run *job, int64_t max_age_ns);

/* At once, unless a worker has been kept busy with the job for the last second. */
void proc_request_fs_io_soon(struct tracker *tracker, struct run *job);
/* The last counts of a process can be read until its parent, or a task's daemon, has gone too. */
void proc_request_fs_io_after_exit(struct tracker *tracker, struct run *job);

/* False if the job is known to have done I/O that may not have been counted. */
bool proc_requests_fs_io_is_complete(const struct run *job);

/* For a job that has ended. */
void proc_requests_close_files(struct tracker *tracker, struct run *job);

/* For a run that is being freed. */
void proc_requests_cancel(struct run *run);

#endif
