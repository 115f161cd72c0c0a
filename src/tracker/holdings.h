/* The GPUs that a job has, or has had. */
#ifndef TRACKER_HOLDINGS_H
#define TRACKER_HOLDINGS_H

#include "tracker/energy.h"

uint32_t job_gpu_key(const char *uuid);

/* Null if the job has never had that GPU. Valid until the job's next job_gpu_add. */
struct job_gpu *job_gpu_find(const struct job_energy *job, uint32_t key);
struct job_gpu *job_gpu_add(struct job_energy *job, const char *uuid)
    __attribute__((returns_nonnull));

/* The card's own counter, or NO_READING. */
int64_t gpu_counter_reading(const struct gpu *gpu, enum gpu_counter counter);

/* Of the cards that the job had to itself, as far as it is in its total; or NO_READING. */
int64_t job_gpu_energy(const struct job_energy *job);

#endif
