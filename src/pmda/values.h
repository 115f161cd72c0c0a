/* Turns what has been read into metric values. */
#ifndef PMDA_VALUES_H
#define PMDA_VALUES_H

#include "pmda/indom.h"

struct query {
    struct tracker *tracker;
    const struct instance *instance; /* null for a metric with no instances */
    uint32_t argument;               /* from the metric's row */
    struct text *scratch;            /* empty; holds a string until the next question */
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

/* The argument is an enum field. */
value_getter value_field;
value_getter value_limit;
value_getter value_quota;
value_getter value_cpu_count;
value_getter value_cpu_list;
value_getter value_percpu_string;
value_getter value_percpu;
value_getter value_percpu_source;
value_getter value_percpu_unattributed;

/* The argument is an enum io_counter. */
value_getter value_io_total;
value_getter value_io_device;

/* The argument is an enum detail. */
value_getter value_detail;
value_getter value_account_source;
value_getter value_gpus_allocated;

bool value_run_id(const struct query *query, pmAtomValue *value, const struct run *run);
value_getter value_id;
value_getter value_scheduler;
value_getter value_path;
value_getter value_state;
value_getter value_start;
value_getter value_end;
value_getter value_complete;
value_getter value_uid;
value_getter value_user;

#endif
