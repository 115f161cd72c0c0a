/* The values of one fetch, looked up by a metric's position in the list that was asked for. */
#ifndef JOBS_PCP_FETCH_RESULT_H
#define JOBS_PCP_FETCH_RESULT_H

#include "jobs/model/field.h"
#include "jobs/pcp/compat.h"

#include <stdbool.h>
#include <stdint.h>

/* The instance of a metric that has just one value. */
#define SINGULAR ((int)PM_IN_NULL)

struct instance_name {
    int instance;
    char *name;
};

struct metric_values {
    pmValueSet *values; /* null if the host has no such metric */
    int type;
    pmUnits units;
    struct instance_name *names;
    size_t name_count;
};

/* All zeros is a fetch result in which everything is unknown. */
struct fetch_result {
    pmResult *result; /* null once detached */
    void *detached;
    struct metric_values *series;
    size_t series_count;
    uint64_t connection; /* the same while neither pmcd nor an agent has restarted */
    int64_t time_ns;     /* on the host's clock */
    int64_t asked_ns;    /* on our monotonic clock, as is the next */
    int64_t answered_ns;
};

/* Each reads one of the values: UNKNOWN, NAN or null if it is of another type, or out of range. */
int64_t metric_values_integer(const struct metric_values *values, const pmValue *value);
double metric_values_real(const struct metric_values *values, const pmValue *value);
/* A time, from whatever unit the metric has. */
int64_t metric_values_ns(const struct metric_values *values, const pmValue *value);
const char *metric_values_string(const struct metric_values *values, const pmValue *value);

/* Must be called once the series are filled in. */
void fetch_result_sort(struct fetch_result *fetched);
void fetch_result_sort_values(struct metric_values *series);
/* Copies and frees what pmGetInDom returned. */
void fetch_result_take_names(struct metric_values *series, int *ids, char **names, size_t count);
/* Moves the names of a metric that has values from `previous`, unless an instance is new. */
bool fetch_result_inherit_names(struct fetch_result *fetched, struct fetch_result *previous,
                                size_t metric);
/* Copies the values and frees the result: libpcp searches a list of all results to free one. */
void fetch_result_detach(struct fetch_result *fetched);
void fetch_result_free(struct fetch_result *fetched);

/* The instances that have a value. */
size_t fetch_result_count(const struct fetch_result *fetched, size_t metric);
int fetch_result_instance(const struct fetch_result *fetched, size_t metric, size_t position);

/* Without a value these give UNKNOWN or null. Strings last as long as the fetch result. */
const pmValue *fetch_result_value(const struct fetch_result *fetched, size_t metric, int instance);
int64_t fetch_result_integer(const struct fetch_result *fetched, size_t metric, int instance);
const char *fetch_result_string(const struct fetch_result *fetched, size_t metric, int instance);
const char *fetch_result_instance_name(const struct fetch_result *fetched, size_t metric,
                                       int instance);

bool fetch_result_string_is(const struct fetch_result *fetched, size_t metric, int instance,
                            const char *string);

/* UNKNOWN if either is, or the sum is too large. */
static inline int64_t fetch_result_sum(int64_t one, int64_t other)
{
    int64_t sum = 0;
    return one < 0 || other < 0 || __builtin_add_overflow(one, other, &sum) ? UNKNOWN : sum;
}

/* A counter's growth between two fetch results, per second. Not a number if that could be false. */
double fetch_result_rate(const struct fetch_result *earlier, const struct fetch_result *later,
                         double growth);

#endif
