/* The values of any metrics on one host, with counters as rates. */
#ifndef JOBS_TOP_METRICS_VALUES_H
#define JOBS_TOP_METRICS_VALUES_H

#include "jobs/output/host_status.h"

#include <stdbool.h>
#include <stddef.h>

/* The value of --metrics: "kernel.all.intr,disk.dev.read[sda,sdb],network.interface". */

struct request {
    char *name;       /* of a metric or a subtree */
    char **instances; /* none means all */
    size_t instance_count;
};

/* All zeros is the empty list. */
struct requests {
    struct request *items;
    size_t count;
};

/* Returns null, or what is wrong with the list. */
const char *requests_add(struct requests *requests, const char *list);
void requests_free(struct requests *requests);

/* `instance` is null for a metric that has none. As in PCP, its first word names it too. */
bool request_covers(const struct request *request, const char *metric, const char *instance);

/* Each is null where there is none. */
struct value {
    const char *metric;
    const char *instance;
    const char *unit;
    const char *number; /* spelled as in JSON */
    const char *string;
};

struct value_sample {
    struct sample_head head;
    char *host_name;
    /* For each request: PM_ERR_NAME if it is unknown, else why it gave no value, else 0. */
    int *errors;
    struct text packed;
};

/* The context of the probe. */
struct value_plan {
    const char *list; /* that requests_add has accepted */
    bool many;
};

extern const struct probe values_probe;

/* `position` starts at 0. False after the last. */
bool values_next(const struct value_sample *sample, size_t *position, struct value *value);

#endif
