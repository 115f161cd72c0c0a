/* Turns what has been read into metric values. */
#ifndef AGENT_PMDA_METRIC_H
#define AGENT_PMDA_METRIC_H

#include "agent/pmda/indom.h"

struct query {
    struct tracker *tracker;
    const struct instance *instance; /* null for a metric with no instances */
    uint32_t argument;               /* from the metric's row */
    struct text *scratch;            /* empty; holds a string until the next query */
};

/* False for no value. */
typedef bool value_getter(const struct query *query, pmAtomValue *value);

static inline bool value_string(pmAtomValue *value, const char *string)
{
    value->cp = (char *)string;
    return true;
}

static inline bool value_printable(const struct query *query, pmAtomValue *value,
                                   const char *string)
{
    text_append_printable(query->scratch, string);
    return value_string(value, text_string(query->scratch));
}

bool value_run_id(const struct query *query, pmAtomValue *value, const struct run *run);

static inline bool value_reading(int64_t reading, pmAtomValue *value)
{
    value->ull = (uint64_t)reading;
    return reading != NO_READING;
}

static inline bool value_watts(int64_t power_uw, pmAtomValue *value)
{
    value->d = (double)power_uw / 1e6;
    return power_uw != NO_READING;
}

static inline bool value_flag(bool flag, pmAtomValue *value)
{
    value->ul = flag ? 1 : 0;
    return true;
}

/* The metric table. Item numbers are in every archive: never change or reuse one. */

enum { CLUSTER_NODE = FAMILY_COUNT, CLUSTER_AGENT, CLUSTER_PROC, CLUSTER_COUNT };

/*
 * Besides fields, a metric of a job or a step may need these. One of a process needs enum
 * process_part.
 */
#define NEEDS_STATE FIELD_BIT(63)
#define NEEDS_OWNER FIELD_BIT(62)
#define NEEDS_DETAILS FIELD_BIT(61)
#define NEEDS_ENERGY FIELD_BIT(60)
#define NEEDS_OTHERS FIELD_BIT(59)
#define NEEDS_ESCAPED FIELD_BIT(58)
_Static_assert(FIELD_COUNT <= 58, "the fields must leave room for the other needs");

struct metric_kind {
    int type;
    int semantics;
    pmUnits units;
    const char *units_label; /* for what pmUnits cannot say */
};

struct metric {
    const char *name; /* beneath the cluster's */
    uint32_t item;
    const struct metric_kind *kind;
    value_getter *get;
    uint32_t argument;
    field_set needs; /* in node with no instances: of every job */
    const char *summary;
    const char *help; /* null if the summary says it all */
    enum shape shape;
    bool runs_only; /* jobs and steps have it, groups do not */
    bool jobs_only;
    bool is_private; /* where jobs are private, other users get no value */
    uint32_t serial; /* in node: its instance domain, or 0 for none */
};

extern const struct metric_kind kind_nanoseconds, kind_microseconds, kind_events, kind_byte_counter,
    kind_bytes, kind_byte_limit, kind_count, kind_nanosecond_gap, kind_number, kind_fraction,
    kind_seconds, kind_identity, kind_text, kind_microjoules, kind_watts, kind_megahertz,
    kind_celsius;

/* Each ends with a null name. */
extern const struct metric cgroup_metrics[];
extern const struct metric node_metrics[];
extern const struct metric agent_metrics[];
extern const struct metric proc_metrics[];

const char *metric_cluster_name(uint32_t cluster);

/* Steps through a cluster's metrics, from null to null. */
const struct metric *metric_next(uint32_t cluster, const struct metric *previous);
const struct metric *metric_find(pmID pmid);

/* Of the metric's instance domain, or SERIAL_NONE. */
uint32_t metric_serial(uint32_t cluster, const struct metric *metric);

struct indom_help {
    const char *summary;
    const char *help;
};
/* Empty for a serial that no metric has. */
extern const struct indom_help indom_helps[SERIAL_COUNT];

#endif
