/* The values of any metrics on one host, with counters as rates. */
#ifndef JOBS_TOP_VALUES_H
#define JOBS_TOP_VALUES_H

#include "jobs/top/requests.h"
#include "jobs/top/roll.h"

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
