/* The instances of one domain that have values, with their names. */
#ifndef JOBS_RECORD_INSTANCES_H
#define JOBS_RECORD_INSTANCES_H

#include "jobs/pcp/compat.h"

#include <stdbool.h>

struct tracked_run;

struct instance {
    int id;
    char *name;
    bool has_value; /* in the sample being taken */
    bool is_marked; /* for a moment, by whoever collects a set */
    struct tracked_run *tracked;
};

/* All zeros but `indom` is an empty set. */
struct instances {
    pmInDom indom;
    struct instance **items; /* by id */
    size_t count;
    size_t capacity;
    size_t last_found;
    void *by_name;
    struct instance *listing; /* what the source had to say, while one result is looked at */
    size_t listing_count;
    bool asked;
};

/* Names the new ones among these, by asking the current context. */
void instances_learn(struct instances *instances, const pmValueSet *values);
void instances_forget_listing(struct instances *instances);

struct instance *instances_find(struct instances *instances, int id);
struct instance *instances_find_name(const struct instances *instances, const char *name,
                                     size_t length);

/* Keeps those for which `keep` is true, and clears their `has_value`. */
void instances_prune(struct instances *instances,
                     bool (*keep)(const struct instances *, struct instance *, void *),
                     void *context);
/* They must all have been pruned. */
void instances_close(struct instances *instances);

#endif
