/* The job of each process that is on a GPU. */
#ifndef TRACKER_TENANTS_H
#define TRACKER_TENANTS_H

#include "tracker/model.h"

struct tenant {
    int32_t pid;
    uint64_t job_number; /* 0 for none */
    int64_t expires_ns;
};

/* All zeros knows no process. */
struct tenants {
    struct tenant *items; /* by pid */
    size_t count;
    int64_t asked_ns; /* 0 unless an answer is outstanding */
    bool has_news;    /* set by each answer */
};

/*
 * Forgets the processes that have left the GPUs, and asks a worker about those that are new.
 * Returns whether an answer is outstanding, and still worth waiting for.
 */
bool tenants_review(struct tenants *tenants, struct tracker *tracker);

uint64_t tenants_job_number(const struct tenants *tenants, int32_t pid);

/* Only once the tracker's workers have been freed. */
void tenants_free(struct tenants *tenants);

#endif
