/* What is known of one job or step: the stuff of its ledger record, and of the checkpoint. */
#ifndef JOBS_RECORD_FACTS_H
#define JOBS_RECORD_FACTS_H

#include "jobs/pcp/fetch_result.h"

#include <jansson.h>

enum fact {
    FACT_NONE = -1,
    FACT_ID,
    FACT_PATH,
    FACT_STATE,
    FACT_CLUSTER,
    FACT_CPU_LIST,
    FACT_SCHEDULER,
    FACT_ARRAY,
    FACT_NAME,
    FACT_USER,
    FACT_ACCOUNT,
    FACT_ACCOUNT_SOURCE,
    FACT_PARTITION,
    FACT_ENERGY_SOURCE,
    TEXT_FACT_COUNT,
    FACT_START = TEXT_FACT_COUNT,
    FACT_END,
    FACT_COMPLETE,
    FACT_ATTEMPT,
    FACT_NODES,
    FACT_UID,
    FACT_EXIT_CODE,
    FACT_EXIT_SIGNAL,
    FACT_CPUS_GIVEN,
    FACT_CPUS_IN_SET,
    FACT_CPUS_IN_ROOT,
    FACT_CPUS_IN_HOST,
    FACT_GPUS_GIVEN,
    FACT_GPUS_LISTED,
    FACT_ENERGY_WHOLE_NODE,
    FACT_ENERGY_ESTIMATE,
    FACT_ENERGY_FINAL,
    FACT_UPTIME,
    FACT_LINGER,
    FIRST_FIGURE,
    FACT_CPU = FIRST_FIGURE,
    FACT_CPU_USER,
    FACT_CPU_SYSTEM,
    FACT_CPU_THROTTLED,
    FACT_MEMORY_PEAK,
    FACT_MEMORY_NEEDED_PEAK,
    FACT_MEMORY_LIMIT,
    FACT_OOM_KILLS,
    FACT_IO_READ,
    FACT_IO_WRITE,
    LAST_CGROUP_FIGURE = FACT_IO_WRITE,
    FACT_FS_READ,
    FACT_FS_WRITE,
    FACT_ENERGY,
    FACT_ENERGY_MEASURED,
    FACT_GPU_ENERGY,
    FACT_GPU_BUSY,
    FACT_GPU_MEASURED,
    FACT_GPU_MEMORY_PEAK,
    FACT_COUNT
};

/* An unknown text is null, and an unknown number UNKNOWN. */
struct facts {
    char *texts[TEXT_FACT_COUNT];
    int64_t numbers[FACT_COUNT];
};

/* One value of a metric. */
struct datum {
    const pmValue *value;
    int format;
    int type;
};

void facts_init(struct facts *facts);
void facts_free(struct facts *facts);

/* `leaf` follows "linux_cgroups.job." or ".step.", or is the whole name of a metric of the node. */
enum fact facts_find(const char *leaf);
/* As a ledger record spells it, if it has the fact as it is. */
const char *facts_name(enum fact fact);
const char *facts_leaf(enum fact fact);

/* With `add`, the value is that of one more GPU in the same sample. */
void facts_take(struct facts *facts, enum fact fact, struct datum datum, bool add);
void facts_fill_in(struct facts *facts, const struct facts *from);
void facts_copy(struct facts *facts, const struct facts *from, enum fact fact);

void facts_save(const struct facts *facts, json_t *object);
void facts_load(struct facts *facts, const json_t *object);

#endif
