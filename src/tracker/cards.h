/* Books each sample of a GPU to the jobs that had it. */
#ifndef TRACKER_CARDS_H
#define TRACKER_CARDS_H

#include "tracker/tenants.h"

/* What has been booked of one GPU. All zeros is nothing. */
struct gpu_attributed {
    int64_t sampled_ns;
    int64_t measured_ns;
    int64_t counters[GPU_COUNTER_COUNT];
};

/* Books the growth since `last`, of the GPU at `position`. Returns the energy in that. */
uint64_t gpu_attribute(struct tracker *tracker, const struct gpu_pids *gpu_pids,
                       struct gpu_attributed *last, size_t position, int64_t max_age_ns);

#endif
