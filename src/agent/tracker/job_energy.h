/* What the table holds of energy and GPUs. docs/reference/energy.md has the rules. */
#ifndef AGENT_TRACKER_JOB_ENERGY_H
#define AGENT_TRACKER_JOB_ENERGY_H

#include "agent/sensors/sensors.h"

struct span {
    int64_t from_ns;
    int64_t until_ns;
};

/* 0 if they do not meet. */
int64_t span_overlap(struct span left, struct span right);

static inline bool node_has_energy(const struct node_power *node)
{
    return node->source != NULL && node->energy_uj != NO_READING;
}

enum gpu_counter {
    GPU_BUSY,
    GPU_MEASURED,
    GPU_THROTTLED,
    GPU_ENERGY,
    GPU_ECC_CORRECTED,
    GPU_ECC_UNCORRECTED,
    GPU_COUNTER_COUNT
};

/* How much of a card's figures is a job's. */
enum gpu_ownership {
    OWNERSHIP_NONE,
    OWNERSHIP_SHARED,   /* the memory of its processes */
    OWNERSHIP_DISPUTED, /* all but the energy, which an older job with as good a claim has */
    OWNERSHIP_SOLE,
};

/* How a job is known to have a card, the most trusted last. */
enum gpu_source { GPU_FROM_ENVIRONMENT, GPU_FROM_PROCESS, GPU_FROM_HOOK, GPU_SOURCE_COUNT };

#define NO_POSITION SIZE_MAX

/* One GPU of one job. */
struct job_gpu {
    char uuid[GPU_UUID_SIZE];
    uint32_t key;    /* a hash of that */
    size_t position; /* its position in the readings; NO_POSITION for a while after a restart */
    enum gpu_ownership ownership; /* at the latest sample */
    enum gpu_source source;
    bool was_used;
    bool was_found_unlisted;
    bool was_shared;
    int64_t counters[GPU_COUNTER_COUNT]; /* any of these figures may be NO_READING */
    int64_t memory_bytes;
    int64_t memory_peak_bytes;
    int64_t memory_total_bytes;
};

/* What was last seen of a job, for its share. Times are monotonic. */
struct job_activity {
    int64_t scanned_ns;
    bool is_empty;
    bool is_stale;
    int64_t cpu_set_due_ns;
    bool is_given_all; /* the scheduler has put every CPU in its set */
    int64_t read_ns;
    uint64_t read_usage_ns;
    bool has_rate;
    double busy_cpus; /* up to that read */
    int64_t counted_ns;
    uint64_t counted_usage_ns;
};

struct job_energy {
    uint64_t number;  /* unique while the agent runs; never 0 */
    struct span life; /* monotonic; until INT64_MAX while its cgroup exists */
    struct job_activity activity;
    uint64_t total_uj;
    uint64_t measured_ns;
    uint64_t waiting_uj;     /* from its GPUs, for the node's next sample */
    uint64_t waiting_own_uj; /* the part of that from GPUs that it had to itself */
    bool is_estimate;
    bool is_final;

    struct text environment_gpus; /* all that its tasks' environments have named */
    struct job_gpu *gpus;
    size_t gpu_count;
    size_t gpu_capacity;
};

/* The jobs that are listed hold the rest of the total. */
struct node_energy {
    uint64_t total_uj;
    uint64_t unattributed_uj;
    uint64_t departed_uj;
    uint64_t waiting_uj;   /* from the GPUs that no job had */
    int64_t attributed_ns; /* every source that answers has been attributed up to this time */
};

/* Puts in the totals what the job's GPUs have used since this was last done. */
static inline void job_energy_add_waiting(struct node_energy *node, struct job_energy *job)
{
    node->total_uj += job->waiting_uj;
    job->total_uj += job->waiting_uj;
    job->waiting_uj = 0;
    job->waiting_own_uj = 0;
}

/* The GPUs that a job has, or has had. */

uint32_t job_gpu_key(const char *uuid);

/* Null if the job has never had that GPU. Valid until the job's next job_gpu_add. */
struct job_gpu *job_gpu_find(const struct job_energy *job, uint32_t key);
struct job_gpu *job_gpu_add(struct job_energy *job, const char *uuid)
    __attribute__((returns_nonnull));

/* The card's own counter, or NO_READING. */
int64_t gpu_counter_reading(const struct gpu *gpu, enum gpu_counter counter);

/* Of the cards that the job had to itself, as far as it is in its total; or NO_READING. */
int64_t job_gpu_energy(const struct job_energy *job);

/* A live job's energy and GPU counters as text, so that they do not fall at a restart. */

/* Appends nothing for a job that has no such figures. docs/internals/storage.md has the format. */
void job_energy_format(const struct job_energy *job, struct text *counters);

/* For a job that has no energy yet. It stops at the first part that is malformed. */
void job_energy_parse(const char *counters, struct job_energy *job);

#endif
