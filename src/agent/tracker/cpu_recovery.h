/*
 * A job's CPU counter keeps the time of removed steps. If one step alone went unread since the
 * last baseline, what the others do not explain is that step's. In the same way a job is
 * recovered from the scheduler's counter on v1.
 */
#ifndef AGENT_TRACKER_CPU_RECOVERY_H
#define AGENT_TRACKER_CPU_RECOVERY_H

#include <stdbool.h>
#include <stdint.h>

struct group;
struct run;
struct tracker;

/* Of a job. */
struct cpu_recovery {
    struct cpu_baseline *baseline;
    uint8_t attempts;
    bool daemon_is_charged;
    bool is_from_tree; /* some of its CPU time is */
    bool lacks_split;  /* its user and system time are of an earlier read than its total */
};

struct tree_recovery {
    struct group *top; /* the scheduler's highest directory; may be null */
    struct cpu_baseline *baseline;
    struct run *unread_job; /* the one whose counter has gone unread since; may be null */
    uint8_t attempts;
};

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

/* For a job whose v1 cpuacct directory has come or gone. */
void cpu_recovery_note_counter(struct tracker *tracker, struct run *job, bool has_gone);
/* As cpu_recovery_update, for the job whose counter has gone. */
bool cpu_recovery_update_tree(struct tracker *tracker);
/* When the scheduler's directories may have counted time that is no job's. */
void cpu_recovery_forget_tree(struct tracker *tracker);

#endif
