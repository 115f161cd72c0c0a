/* The metrics that are recorded, as the current context describes them. */
#ifndef JOBS_RECORD_CATALOG_H
#define JOBS_RECORD_CATALOG_H

#include "common/clock.h"
#include "common/config.h"
#include "jobs/pcp/decoder.h"
#include "jobs/record/instances.h"

/* Whose a metric's values are. In this order, since each of the first three names the next. */
enum scope {
    SCOPE_JOB,
    SCOPE_STEP,
    SCOPE_JOB_PART,
    SCOPE_STEP_PART,
    SCOPE_CPU, /* of the node, but only the job's own CPUs go into its archive */
    SCOPE_NODE,
    SCOPE_UNARCHIVED, /* only read for a field; of cgroups, only the root's value */
};

struct domain {
    enum scope scope;
    struct instances instances;
    struct text help; /* encoded */
};

/* The forms of per-CPU figures. */
enum per_cpu {
    NOT_PER_CPU,
    PER_CPU_COUNTERS, /* a job's or a step's percpu.usage */
    PER_CPU_TEXT,     /* the same numbers, in cpu.usage_percpu */
};

struct metric {
    char *name;
    pmDesc description;
    enum scope scope;
    enum field field; /* FIELD_COUNT if the recorder keeps none of it */
    enum per_cpu per_cpu;
    size_t position;       /* in the catalog */
    struct domain *domain; /* null if it has one value */
    struct text summary;   /* encoded, as is the next */
    struct text help;
    int64_t fetched_ns;        /* when a result last had it, with values or none */
    int64_t fetched_before_ns; /* the same, before the sample being taken */
};

struct known_labels {
    uint32_t level;
    uint32_t subject;
    pmLabelSet *set;
};

struct catalog {
    struct metric *metrics; /* by id */
    size_t count;
    struct domain **domains;
    size_t domain_count;
    struct known_labels *labels;
    size_t label_count;
    int root_cgroup; /* its instance, or negative */
    char *host;
    char *zone;
    struct text errors; /* a line for each of the site's metrics that cannot be had */
};

/* Fails only if the connection does. Either way the catalog must be freed. */
int catalog_read(struct catalog *catalog, const struct name_list *extras);
void catalog_free(struct catalog *catalog);

/* Whether the recorder keeps this field from one sample to the next, and in its checkpoint. */
bool catalog_keeps(enum field field);

struct metric *catalog_find(const struct catalog *catalog, pmID id);
/* Null if the source lacks it. */
const struct metric *catalog_find_field(const struct catalog *catalog, enum scope scope,
                                        enum field field);
/* The domain of jobs, or that of steps; null likewise. */
struct domain *catalog_run_domain(const struct catalog *catalog, enum scope scope);

/* Notes a result, and names its instances. Call it before the context is used again. */
void catalog_learn(struct catalog *catalog, const pmResult *result);

/* Whether the sample being taken has it. */
static inline bool metric_is_fresh(const struct metric *metric)
{
    return metric->fetched_ns != metric->fetched_before_ns;
}

/* Whether the ledger's records have it among their figures. */
static inline bool metric_is_figure(const struct metric *metric)
{
    return field_is_figure(metric->field) && metric->field != FIELD_GPUS_ALLOCATED;
}

/* The kernel keeps it from the cgroup's start, and keeps it for steps too. */
static inline bool metric_is_cgroup_figure(const struct metric *metric)
{
    return metric_is_figure(metric) && (fields[metric->field].scope & OF_STEP) != 0;
}

static inline int64_t result_time(const pmResult *result)
{
    return result->timestamp.tv_sec * SECOND + result->timestamp.tv_usec * MICROSECOND;
}

#endif
