/* Who runs in a job or a step, which gives its state and, on v2, its owner. */
#ifndef AGENT_TRACKER_STATE_H
#define AGENT_TRACKER_STATE_H

#include "agent/tracker/event_loop.h"
#include "agent/tracker/users.h"
#include <stdbool.h>
#include <stdint.h>

struct run;
struct tracker;

struct process_state {
    uint8_t level;     /* enum run_state, at the latest look */
    uint32_t user_pid; /* known to be the user's */
    uint64_t round;    /* of that look */
    uint64_t moves_at_check;
    uint32_t starting_pid; /* a task that was still a copy of the daemon */
    uint32_t owner_polls;
    struct timer owner_timer;
    int64_t active_ns; /* when it last had a process; 0 if never */
    bool has_had_work; /* a job: a step besides extern. An extern step: a process of the user's */
    bool was_seen_working; /* of a job: a step besides extern was found with a process */
    int64_t root_seen_ns;  /* of a job; 0 if root was never seen to run a task */
};

enum run_state {
    STATE_EMPTY,
    STATE_SCHEDULER_ONLY, /* its daemons, or root's processes in a housekeeping step */
    STATE_RUNNING,
};

struct scan_result {
    enum run_state level;
    uint32_t pid;     /* one whose exit may end the run, or 0 */
    bool before_exec; /* it is a task that is still a copy of the daemon */
};

/* Looks at the run's own directories: for a job, not at its steps. */
struct scan_result state_scan(struct tracker *tracker, struct run *run);

/* Whether we follow a process of the step's, and would hear of its exit and of any that moves. */
bool state_is_followed(const struct tracker *tracker, const struct run *step);

/* Sets the run's `level`, with a job's steps taken into account. */
void state_update(struct tracker *tracker, struct run *run);

/* "running", "suspended", "idle", "stale" or "ended", as of the latest update. */
const char *state_name(const struct run *run);
bool state_is_stale(const struct run *run);
/* 0 unless it is stale, and was seen with a process. */
int64_t state_empty_since_ns(const struct run *run);

/* For the exit of the process that is followed. */
void state_note_exit(struct tracker *tracker, struct run *run);

/* Null while it is not known. */
const struct user *state_owner(struct tracker *tracker, struct run *run);

#endif
