/* The live table: a group for every cgroup, and a unit for every job and step. */
#ifndef TRACKER_MODEL_H
#define TRACKER_MODEL_H

#include "batch/site.h"
#include "cgroup/devices.h"
#include "cgroup/reader.h"
#include "common/alloc.h"
#include "common/config.h"
#include "common/timers.h"
#include "procfs/traffic.h"
#include "tracker/energy.h"
#include "tracker/figures.h"
#include "tracker/users.h"
#include "watch/tree.h"

struct tracker;

struct group {
    struct watch_node node;
    struct batch_place place;
    struct unit *unit;       /* the step, or else the job, that it is or lies in */
    struct figures *figures; /* null until the group itself is asked for */
    struct lineage *lineage; /* null until a figure of its kin needs this group's */
    void *listing;           /* the listener's own */
};

static inline struct group *group_of(const struct watch_node *node)
{
    return (struct group *)node;
}

/* A descriptor in the tracker's epoll set. */
struct notice {
    int fd; /* negative when closed */
    void (*ready)(struct tracker *tracker, struct notice *notice);
};

enum check_reason {
    CHECK_NONE,
    CHECK_ARRIVAL, /* a process may have come */
    CHECK_ENDING,  /* the last one may have gone */
};

enum chore {
    CHORE_BALANCE = 1,
    CHORE_SMALL_SHARES = 2, /* open per-CPU counters if they are few */
    CHORE_SHARES = 4,
    CHORE_LIMITS = 8,
    CHORE_OOM_NOTICE = 16,
    CHORE_CLOSE = 32,
};

TAILQ_HEAD(units, unit);

/* A job or a step. It outlives its cgroup by `linger`. */
struct unit {
    struct unit *job; /* a job's is itself */
    const struct scheduler *scheduler;
    char *id; /* of the job, or of the step within it, as the scheduler spells it */
    char *path;
    int64_t start_ns; /* wall clock */
    int64_t end_ns;   /* 0 while the cgroup exists */
    bool complete;
    struct figures figures;
    void *listing; /* the listener's own */

    struct group *group;  /* null once ended */
    struct group *source; /* where its figures are read; may be null */
    bool housekeeping;
    bool primary;
    bool environment_was_read;
    uint8_t environment_tries;
    int64_t environment_retry_ns;
    bool provisional; /* its real id is awaited */
    bool witnessed;   /* we saw it start */
    bool had_payload;
    bool listed;
    bool closed;
    uint32_t references; /* its own, and one from each of its steps */

    /* Its processes, and whether its figures are final. */
    bool settled;
    bool drained; /* its last read was tried, even if in vain, and no process has come since */
    bool found_too_late; /* for its CPU time to be read, or to be told from earlier steps' */
    uint8_t occupancy;   /* enum occupancy, at the latest look */
    uint32_t user_pid;   /* known to be the user's */
    uint32_t exit_pid;
    uint64_t occupancy_round;
    uint64_t moves_at_check;
    uint64_t checked_usage_ns;
    int64_t active_ns; /* when it last showed a sign of life; 0 if never */
    struct event_rate exit_rate;
    struct notice exit_notice;
    struct notice oom_notice;

    /* Sampling. */
    struct timer sample_timer;
    struct event_rate hurry_rate;
    int64_t sample_delay_ns;
    int64_t needed_read_ns;
    int64_t tidy_due_ns;
    uint64_t needed_read_usage;
    int64_t needed_grew_ns; /* when it was last read after a jump in usage */
    int64_t usage_read_ns;
    uint64_t memo_hash;
    struct shares *shares;

    /* Work put off until a batch of events has been applied. */
    uint8_t check;  /* enum check_reason */
    uint8_t chores; /* enum chore */
    bool on_agenda;
    TAILQ_ENTRY(unit) check_link;
    TAILQ_ENTRY(unit) agenda_link;
    TAILQ_ENTRY(unit) waiting_link; /* to be listed, and later to expire */
    int64_t expires_ns;

    /* Jobs only. */
    TAILQ_ENTRY(unit) job_link;
    TAILQ_ENTRY(unit) energy_link;
    struct job_energy energy;
    const struct user *owner;
    int64_t root_seen_ns;          /* 0 if root was never seen to run a task */
    uint64_t steps_usage_ns;       /* of those that have ended */
    struct head_start *head_start; /* null unless it was there before the agent */
    bool daemon_is_charged;
    bool may_lack_kills;    /* a step took its count of OOM kills with it, unread */
    bool has_new_kills;     /* a step has had one since the job's last sample */
    int64_t usage_moved_ns; /* when its memory usage last changed by more than noise */
    uint64_t usage_at_move;
    uint8_t balance_attempts;
    struct balance *balance;
    struct units steps_on_agenda;
    struct units unlisted_steps;
    struct timer title_timer;
    int64_t title_deadline_ns;
    struct title_errand *title_errand;
    struct details cgroup_details;
    struct details hook_details;
    struct details task_details;
    bool task_details_are_final;
    struct unit *primary_step; /* while it lives */
    int64_t hook_stamp;        /* differs when the hook's record does */
    struct inquiry *environment_inquiry;
    struct inquiry *traffic_inquiry;
    struct traffic traffic;
    int64_t traffic_asked_ns;
};

static inline bool unit_is_job(const struct unit *unit)
{
    return unit->job == unit;
}

struct tracker_listener {
    void *context;
    void (*unit_listed)(void *context, struct unit *unit); /* a job before its steps */
    void (*unit_joined)(void *context, struct unit *unit, size_t hierarchy);
    void (*unit_noted)(void *context, struct unit *unit, const char *memo);
    void (*unit_dropped)(void *context, struct unit *unit);
    void (*group_dropped)(void *context, struct group *group);
    void (*still_scanning)(void); /* often, while the tree is only half built; may be null */
};

struct lingering {
    struct units units; /* oldest first */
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
struct head_start {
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
    uint64_t group_births;
    uint64_t moves; /* of processes between cgroups, as far as we hear of them */
    struct placement_errand *placement_errand; /* null unless one is out */
    size_t jobs_awaiting_id;
    bool perf_refused;
    bool oom_notices_refused;
    bool stopping;

    struct units jobs; /* from birth until they are dropped, oldest first */
    struct totals totals;
    const struct readings *readings;
    struct node_energy energy;
    struct units metered_jobs; /* whose energy is not final, oldest first */
    size_t metered_count;

    struct units checks;
    struct units agenda; /* jobs */
    struct lingering ended_jobs;
    struct lingering ended_steps;

    int epoll_fd;
    struct notice tree_notice;
    struct notice workers_notice;
    struct notice mounts_notice;
    bool mounts_stale;
    int64_t unmounted_ns; /* when a hierarchy last went; 0 if none is missing */
    struct timer tick_timer;
    uint32_t ticks;
};

#endif
