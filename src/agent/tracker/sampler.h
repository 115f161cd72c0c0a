/* Reads runs on the agent's own timer: often when young, then once a second or so. */
#ifndef AGENT_TRACKER_SAMPLER_H
#define AGENT_TRACKER_SAMPLER_H

#include "agent/tracker/event_loop.h"
#include "common/clock.h"

struct run;
struct tracker;

struct stat_summary {
    uint64_t needed;
    uint64_t mapped;
    uint64_t faults;
};

struct sampler {
    struct timer timer;
    bool is_parked; /* a step that is not sampled until its job's memory or its processes change */
    int64_t delay_ns;
    struct event_rate restart_rate;
    int64_t maintenance_due_ns;
    int64_t usage_read_ns;
    int64_t kills_read_ns;
    int64_t needed_read_ns;
    uint64_t needed_read_usage;
    int64_t needed_grew_ns; /* when it was last read after a jump in usage */
    struct poll_source oom_eventfd;

    /* Of a job. */
    struct timer memory_timer; /* set only while its memory changes too fast for `timer` */
    int64_t usage_moved_ns;    /* when its memory usage last changed by more than noise */
    uint64_t usage_at_move;
    int64_t changed_ns; /* likewise, of that or of its memory.stat */
    struct stat_summary stat_at_change;
    bool has_new_kills; /* a step has had one since the job's last sample */
};

/* Samples the run as if it had just started. */
void sampler_restart(struct tracker *tracker, struct run *run);
void sampler_start(struct tracker *tracker, struct run *run);

/* Does nothing unless the step is parked. */
void sampler_unpark(struct tracker *tracker, struct run *step);

/* v1 counts a kill only in the victim's own cgroup, which soon goes, so ask to be told. */
void sampler_open_oom_eventfd(struct tracker *tracker, struct run *step);

#endif
