/* Makes runs, lists them, closes them and drops them. */
#ifndef AGENT_TRACKER_LIFECYCLE_H
#define AGENT_TRACKER_LIFECYCLE_H

#include "agent/batch/batch.h"
#include "common/clock.h"
#include <sys/queue.h>

struct run;
struct tracker;

enum deferred_work {
    DEFER_CPU_RECOVERY = 1,
    DEFER_PERCPU_IF_FEW = 2, /* open per-CPU counters if they are few */
    DEFER_PERCPU = 4,
    DEFER_LIMITS = 8,
    DEFER_OOM_EVENTFD = 16,
    DEFER_CLOSE = 32,
    DEFER_TREE_RECOVERY = 64,
};

TAILQ_HEAD(runs, run);

struct lifecycle {
    bool listed;
    bool closed;
    bool is_restored;    /* it ended before this agent started, and has no figures of its own */
    bool is_pending;     /* it has deferred work, and is in a list by `pending_link` */
    uint8_t deferred;    /* enum deferred_work */
    uint32_t references; /* its own, and one from each of its steps */
    int64_t lingering_since_ns; /* wall clock */
    int64_t expires_ns;
    TAILQ_ENTRY(run) pending_link;
    TAILQ_ENTRY(run) waiting_link; /* to be listed, and later to expire */

    /* Of a job. */
    struct runs pending_steps;
    struct runs unlisted_steps;
    uint64_t steps_usage_ns; /* of those that have ended */
};

struct group;

/* `job` is null for a job. */
struct run *run_create(struct group *group, struct run *job, const struct batch_id *id);
void run_unref(struct tracker *tracker, struct run *run);

/* Until a run is listed, a directory in another hierarchy may show that it began earlier. */
void lifecycle_correct_start_time(struct run *run);

/* For a job whose id, owner or details have changed, or an ended run whose figures have. */
void lifecycle_report_change(struct tracker *tracker, struct run *run);

struct ended_run {
    struct run *job; /* null for a job */
    const struct scheduler *scheduler;
    const char *id;
    const char *path;
    struct period life;
    int64_t lingering_since_ns;
    bool complete;
};

/* Lists again, for the whole of `linger`, a run that an earlier agent had not yet dropped. */
struct run *lifecycle_restore(struct tracker *tracker, const struct ended_run *ended);

/*
 * Notes work for when no event is waiting, since until then the tree is only half up to date. With
 * no work named, the run is just listed if it can be.
 */
void lifecycle_defer(struct tracker *tracker, struct run *run, uint8_t deferred);

/* Of jobs, and again of steps. Beyond it the oldest go early. */
enum { MAX_LINGERING = 10000 };

/* Does the deferred work of the first pending job, and of its steps. False if there is none. */
bool lifecycle_do_deferred(struct tracker *tracker);

/* Makes a closed job's energy final, if the sensors have been attributed up to its end. */
void lifecycle_finish_energy(struct tracker *tracker, struct run *job);

/* Drops the ended runs whose time is up. Returns when the next one's is, or INT64_MAX. */
int64_t lifecycle_expire(struct tracker *tracker, int64_t now_ns);

#endif
