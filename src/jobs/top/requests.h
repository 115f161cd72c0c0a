/* The value of --metrics: "kernel.all.intr,disk.dev.read[sda,sdb],network.interface". */
#ifndef JOBS_TOP_REQUESTS_H
#define JOBS_TOP_REQUESTS_H

#include <stdbool.h>
#include <stddef.h>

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

#endif
