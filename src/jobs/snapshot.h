/* The values of one fetch, looked up by a metric's position in the list that was asked for. */
#ifndef JOBS_SNAPSHOT_H
#define JOBS_SNAPSHOT_H

#include "jobs/compat.h"

#include <stdbool.h>
#include <stdint.h>

/* No figure is negative. */
#define UNKNOWN INT64_C(-1)
/* The instance of a metric that has just one value. */
#define SINGULAR ((int)PM_IN_NULL)

struct instance_name {
    int instance;
    char *name;
};

struct series {
    pmValueSet *values; /* null if the host has no such metric */
    int type;
    struct instance_name *names;
    size_t name_count;
};

/* All zeros is a snapshot in which everything is unknown. */
struct snapshot {
    pmResult *result; /* null once detached */
    void *detached;
    struct series *series;
    size_t series_count;
    uint64_t connection; /* the same while neither pmcd nor an agent has restarted */
    int64_t time_ns;     /* on the host's clock */
    int64_t asked_ns;    /* on our monotonic clock, as is the next */
    int64_t answered_ns;
};

/* Must be called once the series are filled in. */
void snapshot_sort(struct snapshot *snapshot);
void snapshot_sort_names(struct series *series);
/* Moves the names of a metric that has values from `previous`, unless an instance is new. */
bool snapshot_inherit_names(struct snapshot *snapshot, struct snapshot *previous, size_t metric);
/* Copies the values and frees the result: libpcp searches a list of all results to free one. */
void snapshot_detach(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* The instances that have a value. */
size_t snapshot_count(const struct snapshot *snapshot, size_t metric);
int snapshot_instance(const struct snapshot *snapshot, size_t metric, size_t position);

/* Without a value these give UNKNOWN or null. Strings last as long as the snapshot. */
const pmValue *snapshot_value(const struct snapshot *snapshot, size_t metric, int instance);
int64_t snapshot_integer(const struct snapshot *snapshot, size_t metric, int instance);
int64_t snapshot_seconds_as_ns(const struct snapshot *snapshot, size_t metric, int instance);
const char *snapshot_string(const struct snapshot *snapshot, size_t metric, int instance);
const char *snapshot_instance_name(const struct snapshot *snapshot, size_t metric, int instance);

bool snapshot_string_is(const struct snapshot *snapshot, size_t metric, int instance,
                        const char *string);

/* UNKNOWN if either is, or the sum is too large. */
static inline int64_t snapshot_sum(int64_t one, int64_t other)
{
    int64_t sum = 0;
    return one < 0 || other < 0 || __builtin_add_overflow(one, other, &sum) ? UNKNOWN : sum;
}

/* A counter's growth between two snapshots, per second. Not a number if that could be false. */
double snapshot_rate(const struct snapshot *earlier, const struct snapshot *later, double growth);

#endif
