/* Reads a run's final figures while its cgroup still exists. */
#ifndef AGENT_TRACKER_FINAL_READ_H
#define AGENT_TRACKER_FINAL_READ_H

#include "agent/tracker/event_loop.h"
#include "common/clock.h"
#include <sys/queue.h>

struct run;
struct tracker;

/* The kernel charges a process for the end of its exit a little after it has left the cgroup. */
#define CPU_TOLERANCE_NS (2 * MILLISECOND)

enum check_reason {
    CHECK_NONE,
    CHECK_ARRIVAL, /* a process may have come */
    CHECK_ENDING,  /* the last one may have gone */
};

struct final_read {
    bool is_done;    /* its figures were read with no process of the user's left, and none came */
    bool was_tried;  /* likewise, even if the read failed */
    bool has_memory; /* like is_done, for the memory figures alone */
    bool has_cpu;    /* and for its CPU time */
    bool has_cpu_counter;     /* it has had a directory that counts CPU time */
    bool was_idle_allocation; /* of an extern step, as an earlier agent found it */
    bool found_too_late;      /* for its CPU time to be read, or to be told from earlier steps' */
    bool has_finished;        /* is_done, and no process will come again */
    bool uses_saved_figures;  /* an earlier agent saw it finish, and its counters have gone */
    bool is_ending;           /* of a job: its batch step has finished, or its extern step */
    uint8_t check;            /* enum check_reason, while it waits in the tracker's `checks` */
    uint32_t followed_pid;
    uint64_t checked_usage_ns;
    int64_t cpu_read_ns; /* when its CPU time and its job's were read at an exit; or 0 */
    struct event_rate exit_rate;
    struct poll_source pidfd;
    TAILQ_ENTRY(run) check_link;
};

/* Runs the queued checks. */
void final_read_do_checks(struct tracker *tracker);

/* Something has entered the run, or may have. */
void final_read_invalidate(struct run *run);

/*
 * From 26.05 Slurm on v1 makes a cpuacct directory only for a step with tasks. This is true of an
 * extern step or a job that has had none, nor any process of the user's.
 */
bool final_read_is_of_idle_allocation(const struct run *run);

/*
 * Slurm can take seconds to remove the cgroup of a run that has finished. This notices that it has,
 * so that its figures are saved in case the agent stops meanwhile.
 */
void final_read_note_finish(struct tracker *tracker, struct run *run);

/* For a run whose cgroup is still there, though the last agent saw it finish. */
void final_read_resume(struct tracker *tracker, struct run *run);

/* For a run whose last moments are not in its job's figures. */
void final_read_repeat(struct run *run);

/* Whether the exit of a user's process will prompt a check, so that none is needed before. */
bool final_read_has_pidfd(const struct run *run);

/* Checks are urgent, and run after every batch of events. */
void final_read_queue_check(struct tracker *tracker, struct run *run, enum check_reason reason);

#endif
