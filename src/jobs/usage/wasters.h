/* The jobs that left most CPU time unused. */
#ifndef JOBS_USAGE_WASTERS_H
#define JOBS_USAGE_WASTERS_H

#include "jobs/usage/joiner.h"
#include "jobs/usage/totals.h"

enum { MAX_WASTERS = 20 };

struct waster {
    struct totals totals;
    int64_t start_ns;
    size_t host_count;
    char *texts[TEXT_COUNT];
};

/* The worst first. All zeros is none. */
struct wasters {
    struct waster items[MAX_WASTERS];
    size_t count;
};

void wasters_offer(struct wasters *wasters, struct job job, const struct totals *totals);
void wasters_free(struct wasters *wasters);

#endif
