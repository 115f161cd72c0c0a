/* The GPUs' counters. */
#ifndef SENSORS_GPUS_H
#define SENSORS_GPUS_H

#include "sensors/stream.h"

struct gpu_totals;

/* One account for each of the readings' GPUs. All zeros is empty. */
struct gpu_totals_list {
    struct gpu_totals *items;
};

/* `elapsed_ns` is the time since the previous sample, or 0 if that was not measured. */
void add_gpu_sample(struct gpu_totals_list *list, struct readings *readings,
                    const struct message *sample, int64_t elapsed_ns);
void clear_gpu_readings(struct gpu_totals_list *list, struct readings *readings);
void free_gpus(struct gpu_totals_list *list, struct readings *readings);

#endif
