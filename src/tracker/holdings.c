#include "tracker/holdings.h"

#include "common/alloc.h"

#include <stdio.h>
#include <sys/param.h>

uint32_t holding_key(const char *uuid)
{
    return (uint32_t)text_hash(uuid);
}

struct holding *holdings_find(const struct job_energy *job, uint32_t key)
{
    for (size_t i = 0; i < job->holding_count; i++) {
        if (job->holdings[i].key == key)
            return &job->holdings[i];
    }
    return NULL;
}

struct holding *holdings_add(struct job_energy *job, const char *uuid)
{
    job->holdings = alloc_room(job->holdings, &job->holding_capacity, job->holding_count + 1,
                               sizeof *job->holdings);
    struct holding *holding = &job->holdings[job->holding_count++];
    *holding = (struct holding){.key = holding_key(uuid),
                                .card = NO_CARD,
                                .memory_bytes = NO_READING,
                                .memory_peak_bytes = NO_READING,
                                .memory_total_bytes = NO_READING};
    snprintf(holding->uuid, sizeof holding->uuid, "%s", uuid);
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++)
        holding->counters[i] = NO_READING;
    return holding;
}

int64_t holding_reading(const struct gpu *card, enum gpu_counter counter)
{
    const int64_t readings[GPU_COUNTER_COUNT] = {
        [GPU_BUSY] = card->busy_ns,
        [GPU_MEASURED] = card->busy_ns != NO_READING ? card->measured_ns : NO_READING,
        [GPU_THROTTLED] = card->throttled_ns,
        [GPU_ENERGY] = card->energy_uj,
        [GPU_ECC_CORRECTED] = card->ecc_corrected,
        [GPU_ECC_UNCORRECTED] = card->ecc_uncorrected,
    };
    return readings[counter];
}

int64_t holdings_energy(const struct job_energy *job)
{
    int64_t sum_uj = NO_READING;
    for (size_t i = 0; i < job->holding_count; i++) {
        int64_t energy_uj = job->holdings[i].counters[GPU_ENERGY];
        if (energy_uj != NO_READING && __builtin_add_overflow(MAX(sum_uj, 0), energy_uj, &sum_uj))
            return NO_READING;
    }
    return sum_uj != NO_READING ? sum_uj - (int64_t)job->waiting_own_uj : NO_READING;
}
