/* What a scheduler says of a job beyond its id, in the environment of a task or of a hook. */
#ifndef AGENT_BATCH_DETAILS_H
#define AGENT_BATCH_DETAILS_H

#include "common/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum detail {
    DETAIL_CLUSTER,
    DETAIL_NAME,
    DETAIL_ACCOUNT,
    DETAIL_PARTITION,
    DETAIL_QOS,
    DETAIL_ARRAY,
    DETAIL_HET,
    DETAIL_MEMORY_PER,
    DETAIL_CPU_OPTION,
    DETAIL_SLURM_CONF,
    DETAIL_GPU_IDS,      /* a list of GPUs, as below: the job's, on the node where this was said */
    DETAIL_STEP_GPU_IDS, /* the step's */
    DETAIL_TEXT_COUNT,

    DETAIL_ATTEMPT = DETAIL_TEXT_COUNT,
    DETAIL_UID,
    DETAIL_NODES,
    DETAIL_CPUS,
    DETAIL_GPUS,
    DETAIL_EXIT_CODE,
    DETAIL_EXIT_SIGNAL,
    DETAIL_DERIVED_CODE,
    DETAIL_DERIVED_SIGNAL,
    DETAIL_ARRAY_SIZE,
    DETAIL_SHARDS,
    DETAIL_MEMORY_MIB, /* for each of DETAIL_MEMORY_PER */
    DETAIL_TIME_LIMIT, /* in seconds */
    DETAIL_DEADLINE,   /* in seconds since the epoch */
    DETAIL_COUNT
};

enum { MAX_DETAIL_BYTES = 256 };

/* All zeros says nothing. A text can be stated and null: the job is known to have none. */
struct details {
    uint32_t known; /* a bit for each detail */
    char *texts[DETAIL_TEXT_COUNT];
    uint32_t numbers[DETAIL_COUNT - DETAIL_TEXT_COUNT];
};

/* NAME=value entries, each ended by a NUL. */
struct environment {
    const char *entries;
    size_t length;
    /* These are of a task, and may be null. */
    const char *job_id; /* by its cgroup */
    const char *script; /* its first argument that is no option: for a shell, its script */
};

/* Null if the variable is missing or empty. */
const char *environment_get(const struct environment *environment, const char *name);
bool environment_get_number(const struct environment *environment, const char *name,
                            uint32_t *number);

static inline bool details_has(const struct details *details, enum detail detail)
{
    return (details->known & 1U << detail) != 0;
}

/* Copies at most `length` and MAX_DETAIL_BYTES bytes. A null text changes nothing. */
void details_set_text(struct details *details, enum detail detail, const char *text, size_t length);
void details_copy_variable(struct details *details, enum detail detail,
                           const struct environment *environment, const char *name);
/* Keeps the entries that are well formed, if there are any. `list` may be null. */
void details_set_gpus(struct details *details, enum detail detail, const char *list);
void details_set_number(struct details *details, enum detail detail, uint32_t number);

static inline uint32_t details_number(const struct details *details, enum detail detail)
{
    return details->numbers[detail - DETAIL_TEXT_COUNT];
}

void details_free(struct details *details);

/* A scheduler's list of GPUs, each by number or by UUID: "0,3", "GPU-5e6f...". */

enum { MAX_GPU_LIST_BYTES = 1024 };

/* Adds those of `more` that are new and well formed, while there is room. `more` may be null. */
void gpu_list_merge(struct text *list, const char *more);

uint32_t gpu_list_count(const char *list);

/* How many of a card's entries are listed: its UUID, or `count` numbers from `first`. */
uint32_t gpu_list_matches(const char *list, const char *uuid, uint32_t first, uint32_t count);

#endif
