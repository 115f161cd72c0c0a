/* The live table: a group for every cgroup, and a unit for every job and step. */
#ifndef AGENT_TRACKER_RUN_H
#define AGENT_TRACKER_RUN_H

#include "agent/batch/batch.h"
#include "agent/cgroup/reader.h"
#include "agent/cgroup/sample.h"
#include "agent/procfs/fs_io.h"
#include "agent/tracker/event_loop.h"
#include "agent/tracker/figures.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/users.h"
#include "agent/watch/watch.h"
#include "common/alloc.h"
#include "common/config.h"

struct tracker;

struct group {
    struct watch_node node;
    struct batch_place place;
    struct run *run;               /* the step, or else the job, that it is or lies in */
    struct figures *figures;       /* null until the group itself is asked for */
    struct own_values *own_values; /* null until a figure of its kin needs this group's */
    void *listener_data;           /* the listener's own */
};

static inline struct group *group_of(const struct watch_node *node)
{
    return (struct group *)node;
}

enum check_reason {
    CHECK_NONE,
    CHECK_ARRIVAL, /* a process may have come */
    CHECK_ENDING,  /* the last one may have gone */
};

enum deferred_work {
    DEFER_CPU_RECOVERY = 1,
    DEFER_PERCPU_IF_FEW = 2, /* open per-CPU counters if they are few */
    DEFER_PERCPU = 4,
    DEFER_LIMITS = 8,
    DEFER_OOM_EVENTFD = 16,
    DEFER_CLOSE = 32,
};

TAILQ_HEAD(runs, run);

/* A job or a step. It outlives its cgroup by `linger`. */
struct run {
    struct run *job; /* a job's is itself */
    const struct scheduler *scheduler;
    char *id; /* of the job, or of the step within it, as the scheduler spells it */
    char *path;
    int64_t start_ns; /* wall clock */
    int64_t end_ns;   /* 0 while the cgroup exists */
    bool complete;
    struct figures figures;
    void *listener_data; /* the listener's own */

    struct group *group;  /* null once ended */
    struct group *source; /* where its figures are read; may be null */
    bool is_extern;
    bool primary;
    bool environment_was_read;
    uint8_t environment_tries;
    int64_t environment_retry_ns;
    bool is_sluid;  /* its real id is awaited */
    bool saw_start; /* we saw it start */
    bool had_user_directory;
    bool listed;
    bool closed;
    uint32_t references; /* its own, and one from each of its steps */

    /* Its processes, and whether its figures are final. */
    bool settled;
    bool drained; /* its last read was tried, even if in vain, and no process has come since */
    bool found_too_late; /* for its CPU time to be read, or to be told from earlier steps' */
    uint8_t state;       /* enum run_state, at the latest look */
    uint32_t user_pid;   /* known to be the user's */
    uint32_t exit_pid;
    uint64_t state_round;
    uint64_t moves_at_check;
    uint64_t checked_usage_ns;
    int64_t active_ns; /* when it last showed a sign of life; 0 if never */
    struct event_rate exit_rate;
    struct poll_source pidfd;
    struct poll_source oom_eventfd;

    /* Sampling. */
    struct timer sample_timer;
    struct event_rate restart_rate;
    int64_t sample_delay_ns;
    int64_t needed_read_ns;
    int64_t maintenance_due_ns;
    uint64_t needed_read_usage;
    int64_t needed_grew_ns; /* when it was last read after a jump in usage */
    int64_t usage_read_ns;
    uint64_t saved_hash;
    struct percpu_perf *perf;

    /* Work put off until a batch of events has been applied. */
    uint8_t check;    /* enum check_reason */
    uint8_t deferred; /* enum chore */
    bool is_pending;
    TAILQ_ENTRY(run) check_link;
    TAILQ_ENTRY(run) pending_link;
    TAILQ_ENTRY(run) waiting_link; /* to be listed, and later to expire */
    int64_t expires_ns;

    /* Jobs only. */
    TAILQ_ENTRY(run) job_link;
    TAILQ_ENTRY(run) energy_link;
    struct job_energy energy;
    const struct user *owner;
    int64_t root_seen_ns;                    /* 0 if root was never seen to run a task */
    uint64_t steps_usage_ns;                 /* of those that have ended */
    struct totals_baseline *totals_baseline; /* null unless it was there before the agent */
    bool daemon_is_charged;
    bool may_lack_kills;    /* a step took its count of OOM kills with it, unread */
    bool has_new_kills;     /* a step has had one since the job's last sample */
    int64_t usage_moved_ns; /* when its memory usage last changed by more than noise */
    uint64_t usage_at_move;
    uint8_t recovery_attempts;
    struct cpu_baseline *cpu_baseline;
    struct runs pending_steps;
    struct runs unlisted_steps;
    struct timer title_timer;
    int64_t title_deadline_ns;
    struct sluid_task *sluid_task;
    struct details cgroup_details;
    struct details hook_details;
    struct details task_details;
    bool task_details_are_final;
    struct run *primary_step; /* while it lives */
    int64_t hook_stamp;       /* differs when the hook's record does */
    struct proc_request *environment_request;
    struct proc_request *fs_io_request;
    struct fs_io fs_io;
    int64_t fs_io_asked_ns;
};

static inline bool run_is_job(const struct run *run)
{
    return run->job == run;
}

struct tracker_listener {
    void *context;
    void (*run_listed)(void *context, struct run *run); /* a job before its steps */
    void (*run_directory_added)(void *context, struct run *run, size_t hierarchy);
    void (*run_counters_changed)(void *context, struct run *run, const char *counters);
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
};

enum total {
    TOTAL_CPU_USAGE,
    TOTAL_CPU_USER,
    TOTAL_CPU_SYSTEM,
    TOTAL_OOM_KILLS,
    TOTAL_IO_READ,
    TOTAL_IO_WRITE,
    TOTAL_FS_READ,
    TOTAL_FS_WRITE,
    TOTAL_COUNTER_COUNT,

    TOTAL_JOBS = TOTAL_COUNTER_COUNT,
    TOTAL_CPUS,
    TOTAL_MEMORY_USAGE,
    TOTAL_MEMORY_NEEDED,
    TOTAL_MEMORY_LIMIT,
    TOTAL_COUNT
};

/* What a job's counters were at when they were first read. */
struct totals_baseline {
    bool is_known[TOTAL_COUNTER_COUNT];
    uint64_t values[TOTAL_COUNTER_COUNT];
};

struct totals {
    uint64_t departed[TOTAL_COUNTER_COUNT]; /* of the jobs that were dropped */
    uint64_t highest[TOTAL_COUNTER_COUNT];
    uint32_t node_cpus;
    int64_t cpus_expire_ns;
};

struct tracker {
    const struct config *config;
    struct tracker_listener listener;
    struct site_layouts layouts;
    struct hierarchies hierarchies;
    struct watch_tree tree;
    struct reader reader;
    struct devices devices;
    struct users users;
    struct workers *workers;
    struct timers timers;

    struct sample sample;      /* scratch, of the cgroup being read */
    struct sample side_sample; /* and of its kin */
    uint64_t round;            /* what was read in it or since is not read again */
    uint64_t latest_round;
    struct kill_count node_kills;
    uint64_t groups_added;
    uint64_t moves; /* of processes between cgroups, as far as we hear of them */
    struct pid_to_job_task *pid_to_job_task; /* null unless one is out */
    size_t jobs_awaiting_id;
    bool perf_denied;
    bool oom_eventfd_denied;
    bool stopping;

    struct runs jobs; /* from birth until they are dropped, oldest first */
    struct totals totals;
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

/* Making and freeing runs. */

/* `job` is null for a job. */
struct run *run_create(struct group *group, struct run *job, const struct batch_id *id);
void run_unref(struct tracker *tracker, struct run *run);

/* To read more steps than this in one go would outlast a dying one. False for a step. */
enum { MANY_STEPS = 16 };
bool run_has_many_steps(const struct run *run);

/*
 * What tells a live group from any other of this boot, in one of its hierarchies, across restarts
 * of the agent.
 */
uint64_t group_key(const struct tracker *tracker, const struct group *group, size_t hierarchy);

#endif
