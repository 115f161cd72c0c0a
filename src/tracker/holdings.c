#include "tracker/holdings.h"

#include "common/alloc.h"

#include <stdio.h>
#include <sys/param.h>

uint32_t job_gpu_key(const char *uuid)
{
    return (uint32_t)text_hash(uuid);
}

struct job_gpu *job_gpu_find(const struct job_energy *job, uint32_t key)
{
    for (size_t i = 0; i < job->gpu_count; i++) {
        if (job->gpus[i].key == key)
            return &job->gpus[i];
    }
    return NULL;
}

struct job_gpu *job_gpu_add(struct job_energy *job, const char *uuid)
{
    job->gpus = alloc_room(job->gpus, &job->gpu_capacity, job->gpu_count + 1, sizeof *job->gpus);
    struct job_gpu *job_gpu = &job->gpus[job->gpu_count++];
    *job_gpu = (struct job_gpu){.key = job_gpu_key(uuid),
                                .position = NO_POSITION,
                                .memory_bytes = NO_READING,
                                .memory_peak_bytes = NO_READING,
                                .memory_total_bytes = NO_READING};
    snprintf(job_gpu->uuid, sizeof job_gpu->uuid, "%s", uuid);
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++)
        job_gpu->counters[i] = NO_READING;
    return job_gpu;
}

int64_t gpu_counter_reading(const struct gpu *gpu, enum gpu_counter counter)
{
    const int64_t readings[GPU_COUNTER_COUNT] = {
        [GPU_BUSY] = gpu->busy_ns,
        [GPU_MEASURED] = gpu->busy_ns != NO_READING ? gpu->measured_ns : NO_READING,
        [GPU_THROTTLED] = gpu->throttled_ns,
        [GPU_ENERGY] = gpu->energy_uj,
        [GPU_ECC_CORRECTED] = gpu->ecc_corrected,
        [GPU_ECC_UNCORRECTED] = gpu->ecc_uncorrected,
    };
    return readings[counter];
}

int64_t job_gpu_energy(const struct job_energy *job)
{
    int64_t sum_uj = NO_READING;
    for (size_t i = 0; i < job->gpu_count; i++) {
        int64_t energy_uj = job->gpus[i].counters[GPU_ENERGY];
        if (energy_uj != NO_READING && __builtin_add_overflow(MAX(sum_uj, 0), energy_uj, &sum_uj))
            return NO_READING;
    }
    return sum_uj != NO_READING ? sum_uj - (int64_t)job->waiting_own_uj : NO_READING;
}
