/* The GPUs' counters. */
#ifndef SENSORS_GPUS_H
#define SENSORS_GPUS_H

#include "sensors/stream.h"

struct gpu_account;

/* One account for each of the readings' GPUs. All zeros is empty. */
struct gpu_accounts {
    struct gpu_account *items;
};

/* `elapsed_ns` is the time since the previous sample, or 0 if that was not measured. */
void gpus_take(struct gpu_accounts *accounts, struct readings *readings,
               const struct message *sample, int64_t elapsed_ns);
void gpus_blank(struct gpu_accounts *accounts, struct readings *readings);
void gpus_free(struct gpu_accounts *accounts, struct readings *readings);

#endif
