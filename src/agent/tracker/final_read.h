/* Reads a run's final figures while its cgroup still exists. */
#ifndef AGENT_TRACKER_FINAL_READ_H
#define AGENT_TRACKER_FINAL_READ_H

#include "agent/tracker/event_loop.h"
#include "common/clock.h"
#include <sys/queue.h>

struct run;
struct tracker;

enum check_reason {
    CHECK_NONE,
    CHECK_ARRIVAL, /* a process may have come */
    CHECK_ENDING,  /* the last one may have gone */
};

struct final_read {
    bool is_done;    /* its figures were read with no process of the user's left, and none came */
    bool was_tried;  /* likewise, even if the read failed */
    bool has_memory; /* like is_done, for the memory figures alone */
    bool found_too_late; /* for its CPU time to be read, or to be told from earlier steps' */
    uint8_t check;       /* enum check_reason, while it waits in the tracker's `checks` */
    uint32_t followed_pid;
    uint64_t checked_usage_ns;
    struct event_rate exit_rate;
    struct poll_source pidfd;
    TAILQ_ENTRY(run) check_link;
};

/* Of a job. */
struct cpu_recovery {
    struct cpu_baseline *baseline;
    uint8_t attempts;
    bool daemon_is_charged;
};

/* Runs the queued checks. */
void final_read_do_checks(struct tracker *tracker);

/* Something has entered the run, or may have. */
void final_read_invalidate(struct run *run);

/* For a job whose figures lack the last moments of a step. */
void final_read_repeat(struct run *job);

/* Whether the exit of a user's process will prompt a check, so that none is needed before. */
bool final_read_has_pidfd(const struct run *run);

/* Checks are urgent, and run after every batch of events. */
void final_read_queue_check(struct tracker *tracker, struct run *run, enum check_reason reason);

/*
 * A job's CPU counter keeps the time of removed steps. If one step alone went unread since the
 * last baseline, what the others do not explain is that step's.
 */

/*
 * Completes the job's steps that are about to close, where it can. Returns false, having changed
 * nothing, if it was disturbed and it is worth asking again once new events are applied.
 */
bool cpu_recovery_update(struct tracker *tracker, struct run *job);

/* For a job that closes. If only its CPU counter went unread, its steps' final reads give that. */
void cpu_recovery_complete_job(struct tracker *tracker, struct run *job);

/* Notes whether the scheduler's daemon shares the step's directory, which rules recovery out. */
void cpu_recovery_check_daemon(struct tracker *tracker, struct run *step);

void cpu_recovery_reset(struct run *job);

#endif
