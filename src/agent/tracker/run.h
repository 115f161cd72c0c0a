/* The live table: a group for every cgroup, and a run for every job and step. */
#ifndef AGENT_TRACKER_RUN_H
#define AGENT_TRACKER_RUN_H

#include "agent/batch/batch.h"
#include "agent/cgroup/reader.h"
#include "agent/cgroup/sample.h"
#include "agent/procfs/fs_io.h"
#include "agent/procfs/node.h"
#include "agent/tracker/cpu_recovery.h"
#include "agent/tracker/cpu_use.h"
#include "agent/tracker/escaped.h"
#include "agent/tracker/event_loop.h"
#include "agent/tracker/figures.h"
#include "agent/tracker/final_read.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/memory_bound.h"
#include "agent/tracker/outages.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/sampler.h"
#include "agent/tracker/site_policy.h"
#include "agent/tracker/sleeping.h"
#include "agent/tracker/sluid.h"
#include "agent/tracker/state.h"
#include "agent/tracker/suspension.h"
#include "agent/tracker/totals.h"
#include "agent/tracker/users.h"
#include "agent/watch/watch.h"
#include "common/alloc.h"
#include "common/config.h"
#include "common/programs.h"

struct tracker;

struct group {
    struct watch_node node;
    struct batch_place place;
    struct run *run;               /* the step, or else the job, that it is or lies in */
    struct figures *figures;       /* null until the group itself is asked for */
    struct own_values *own_values; /* null until an ancestor or descendant needs its values */
    struct v1_limit v1_limit;
    void *listener_data; /* the listener's own */
};

static inline struct group *group_of(const struct watch_node *node)
{
    return (struct group *)node;
}

/* A job or a step. It outlives its cgroup by `linger`. */
struct run {
    struct run *job; /* a job's is itself */
    const struct scheduler *scheduler;
    char *id; /* of the job, or of the step within it, as the scheduler spells it */
    char *path;
    int64_t start_ns; /* as run_now_ns tells the time */
    int64_t end_ns;   /* likewise; 0 while the cgroup exists */
    bool complete;
    struct figures figures;
    struct sleeping sleeping;
    void *listener_data; /* the listener's own */

    struct group *group;  /* null once ended */
    struct group *source; /* where its figures are read; may be null */
    bool is_extern;
    bool primary;
    bool saw_start; /* the agent saw its directory made */
    bool had_user_directory;

    /* Each of these belongs to the file whose header defines it. */
    struct lifecycle life;
    struct final_read final_read;
    struct process_state processes;
    struct suspension suspension;
    struct sampler sampler;
    struct memory_bound bound;
    struct proc_requests requests;
    struct percpu_perf *perf;
    uint64_t saved_hash; /* of what saved_counters last saved */

    /* Of a job. */
    TAILQ_ENTRY(run) job_link;
    TAILQ_ENTRY(run) energy_link;
    int64_t boot_time_ns; /* by the wall clock at its start */
    const struct user *owner;
    struct job_details details;
    struct sluid_lookup sluid;
    struct cpu_recovery recovery;
    struct job_energy energy;
    struct fs_io fs_io;
    struct programs programs;
    struct cpu_others others;
    struct escaped_use escaped;
    struct totals_baseline *totals_baseline; /* null unless it was there before the agent */
    bool may_lack_kills; /* a step took its count of OOM kills with it, unread */
};

static inline bool run_is_job(const struct run *run)
{
    return run->job == run;
}

/* Whether or not its cgroup has gone yet. */
static inline bool run_is_over(const struct run *run)
{
    return run->life.closed || run->final_read.has_finished;
}

/* How far the wall clock has been set forward since the run's job started. */
int64_t run_clock_step_ns(const struct run *run);

/* The wall clock as it would be had nobody set it since then, so that durations are true. */
static inline int64_t run_now_ns(const struct run *run)
{
    return clock_wall() - run_clock_step_ns(run);
}

static inline int64_t run_age_ns(const struct run *run)
{
    return (run->end_ns != 0 ? run->end_ns : run_now_ns(run)) - run->start_ns;
}

/* For printf: "job 7" or "step 7.0". */
#define RUN_FORMAT "%s %s%s%s"
#define RUN_ARGUMENTS(run)                                                                         \
    run_is_job(run) ? "job" : "step", (run)->job->id, run_is_job(run) ? "" : ".",                  \
        run_is_job(run) ? "" : (run)->id

struct tracker_listener {
    void *context;
    void (*run_listed)(void *context, struct run *run); /* a job before its steps */
    void (*run_directory_added)(void *context, struct run *run, size_t hierarchy);
    void (*run_counters_changed)(void *context, struct run *run, const char *counters);
    /* It has ended, or lifecycle_report_change was called for it. */
    void (*run_changed)(void *context, struct run *run);
    void (*run_dropped)(void *context, struct run *run);
    void (*group_dropped)(void *context, struct group *group);
    void (*still_scanning)(void); /* often, while the tree is only half built; may be null */
};

struct lingering {
    struct runs runs; /* oldest first */
    size_t count;
};

/* The whole node's OOM kills. */
struct kill_count {
    uint64_t count; /* plus one; 0 if unknown */
    int64_t changed_ns;
    uint64_t steady_round; /* in which it was seen not to have changed lately */
    int64_t read_ns;
};

struct tracker {
    const struct config *config;
    struct tracker_listener listener;
    struct site_layouts layouts;
    struct site_policy policy;
    struct hierarchies hierarchies;
    struct watch_tree tree;
    struct reader reader;
    struct devices devices;
    struct topology topology;
    struct node_counters node;
    struct users users;
    struct workers *workers;
    struct timers timers;

    struct sample sample;      /* scratch, of the cgroup being read */
    struct sample side_sample; /* and of other cgroups */
    uint64_t round;            /* what was read in it or since is not read again */
    uint64_t latest_round;
    struct kill_count node_kills;
    struct round_value free_swap;
    uint64_t groups_added;
    uint64_t moves; /* of processes between cgroups, as far as we hear of them */
    struct pid_to_job_task *pid_to_job_task; /* null unless one is out */
    struct escaped_scan escaped_scan;
    struct event_rate memory_sample_rate; /* of those between the usual ones */
    struct event_rate stat_flush_rate;
    struct event_rate owner_poll_rate;
    size_t jobs_awaiting_id; /* of those that were found by a scan */
    size_t perf_counters;
    bool perf_denied;
    bool oom_eventfd_denied;
    bool stopping;

    struct runs jobs; /* from their start until they are dropped, oldest first */
    struct totals totals;
    struct outages outages;
    struct tree_recovery tree_recovery;
    const struct readings *readings;
    struct node_energy energy;
    struct runs metered_jobs; /* whose energy is not final, oldest first */
    size_t metered_count;

    struct runs checks;
    struct runs pending_jobs; /* jobs */
    struct lingering ended_jobs;
    struct lingering ended_steps;

    int epoll_fd;
    struct poll_source inotify_source;
    struct poll_source workers_source;
    struct poll_source mounts_source;
    bool mounts_stale;
    int64_t unmounted_ns; /* when a hierarchy last went; 0 if none is missing */
    struct timer tick_timer;
    uint32_t ticks;
};

/* To read more steps than this in one go would outlast a dying one. False for a step. */
enum { MANY_STEPS = 16 };
bool run_has_many_steps(const struct run *run);

/*
 * What tells a live group from any other of this boot, in one of its hierarchies, across restarts
 * of the agent.
 */
uint64_t group_key(const struct tracker *tracker, const struct group *group, size_t hierarchy);

#endif
