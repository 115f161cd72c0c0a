#include "tracker/cards.h"

#include "common/log.h"
#include "common/tally.h"
#include "tracker/claims.h"
#include "tracker/holdings.h"
#include "tracker/presence.h"

#include <stdlib.h>
#include <sys/param.h>

/* A job with a claim to the card. */
struct gpu_candidate {
    struct run *job;
    struct job_gpu *job_gpu;
    uint32_t slices;
    int64_t memory_bytes; /* of its processes */
};

/* One sample of one card. */
struct gpu_sample {
    struct tracker *tracker;
    size_t position;
    const struct gpu *gpu;
    uint64_t *process_jobs; /* the job's number, for each of the card's processes */
    struct span interval;
    int64_t growth[GPU_COUNTER_COUNT]; /* may be NO_READING */

    struct gpu_candidate *candidates;
    struct gpu_claim *claims;
    size_t count;
    size_t capacities[2];
};

static void measure_growth(struct gpu_sample *sample, struct gpu_attributed *last)
{
    for (enum gpu_counter counter = 0; counter < GPU_COUNTER_COUNT; counter++) {
        int64_t reading = gpu_counter_reading(sample->gpu, counter);
        sample->growth[counter] = NO_READING;
        if (reading == NO_READING)
            continue;
        sample->growth[counter] = MAX(reading - last->counters[counter], 0);
        last->counters[counter] = reading;
    }
    int64_t until_ns = sample->gpu->sampled_ns;
    int64_t length_ns =
        MIN(sample->gpu->measured_ns - last->measured_ns, until_ns - last->sampled_ns);
    /* A first sample covers no time, but it does show who has the card. */
    sample->interval = (struct span){until_ns - MAX(length_ns, 1), until_ns};
    if (sample->growth[GPU_MEASURED] != NO_READING)
        sample->growth[GPU_MEASURED] = sample->gpu->measured_ns - last->measured_ns;
    last->measured_ns = sample->gpu->measured_ns;
    last->sampled_ns = until_ns;
}

/* Returns whether the job has any. */
static bool sum_processes(const struct gpu_sample *sample, struct gpu_candidate *candidate)
{
    bool any = false;
    for (size_t i = 0; i < sample->gpu->process_count; i++) {
        if (sample->process_jobs[i] != candidate->job->energy.number)
            continue;
        int64_t bytes = sample->gpu->processes[i].memory_bytes;
        if (bytes == NO_READING || candidate->memory_bytes == NO_READING ||
            __builtin_add_overflow(candidate->memory_bytes, bytes, &candidate->memory_bytes))
            candidate->memory_bytes = NO_READING;
        any = true;
    }
    return any;
}

static struct gpu_evidence gather_evidence(const struct gpu_sample *sample,
                                           struct gpu_candidate *candidate)
{
    const struct run *job = candidate->job;
    bool by_hook = details_has(&job->hook_details, DETAIL_GPUS);
    const char *list =
        by_hook ? job->hook_details.texts[DETAIL_GPU_IDS] : job->energy.environment_gpus.data;
    if (list != NULL)
        candidate->slices = gpu_slices_listed(list, sample->tracker->readings, sample->position,
                                              sample->tracker->config->power.gpu_ids);
    if (job->energy.gpu_count > 0)
        candidate->job_gpu = job_gpu_find(&job->energy, job_gpu_key(sample->gpu->uuid));
    return (struct gpu_evidence){
        .has_hook_list = by_hook,
        .has_list = by_hook || list != NULL,
        .is_listed = candidate->slices > 0,
        .is_using = sum_processes(sample, candidate),
        .was_using = candidate->job_gpu != NULL && candidate->job_gpu->was_used,
    };
}

static void apply_evidence(const struct gpu_sample *sample, struct gpu_candidate *candidate,
                           struct gpu_evidence evidence)
{
    struct job_gpu *job_gpu = candidate->job_gpu;
    /* A list can name a slice by its own UUID, which tells nothing of the card. */
    if (evidence.is_using && !job_gpu->was_found_unlisted && evidence.has_list &&
        !evidence.is_listed && sample->gpu->mig_slices == 0) {
        job_gpu->was_found_unlisted = true;
        if (stats_add(STATS_GPUS_UNALLOCATED, 1) == 1)
            log_message("job %s uses GPU %d, which it was not given: check [power] gpu_ids",
                        candidate->job->id, sample->gpu->index);
    }
    job_gpu->was_used = job_gpu->was_used || evidence.is_using;
    if (evidence.has_hook_list && evidence.is_listed)
        job_gpu->source = GPU_FROM_HOOK;
    else if (job_gpu->was_used && job_gpu->source != GPU_FROM_HOOK)
        job_gpu->source = GPU_FROM_PROCESS;
}

static void consider_job(struct gpu_sample *sample, struct run *job, int64_t max_age_ns)
{
    struct gpu_candidate candidate = {job};
    struct gpu_evidence evidence = gather_evidence(sample, &candidate);
    if (candidate.job_gpu != NULL) {
        candidate.job_gpu->position = sample->position;
        candidate.job_gpu->ownership = OWNERSHIP_NONE;
    }
    if (gpu_claim_rank(evidence) == RANK_NONE ||
        !activity_in_interval(sample->tracker, job, sample->interval, max_age_ns))
        return;
    evidence.is_empty = job->energy.activity.is_empty;
    if (candidate.job_gpu == NULL)
        candidate.job_gpu = job_gpu_add(&job->energy, sample->gpu->uuid);
    candidate.job_gpu->position = sample->position;
    apply_evidence(sample, &candidate, evidence);

    size_t at = sample->count++;
    sample->candidates =
        alloc_room(sample->candidates, &sample->capacities[0], sample->count, sizeof candidate);
    sample->claims =
        alloc_room(sample->claims, &sample->capacities[1], sample->count, sizeof(struct gpu_claim));
    sample->candidates[at] = candidate;
    sample->claims[at] = (struct gpu_claim){job->energy.life, gpu_claim_rank(evidence)};
}

static void add_to_counter(int64_t *counter, uint64_t amount)
{
    *counter = MAX(*counter, 0) + (int64_t)amount;
}

static void attribute_counters(const struct gpu_sample *sample,
                               const struct gpu_candidate *candidate)
{
    double held_ns = (double)span_overlap(candidate->job->energy.life, sample->interval);
    double length_ns = (double)(sample->interval.until_ns - sample->interval.from_ns);
    for (enum gpu_counter counter = 0; counter < GPU_COUNTER_COUNT; counter++) {
        if (counter != GPU_ENERGY && sample->growth[counter] != NO_READING)
            add_to_counter(&candidate->job_gpu->counters[counter],
                           division_scale((uint64_t)sample->growth[counter], held_ns, length_ns));
    }
}

static void attribute_memory(const struct gpu_sample *sample, const struct gpu_candidate *candidate)
{
    struct job_gpu *job_gpu = candidate->job_gpu;
    if (sample->gpu->mig_slices == 0 && sample->gpu->memory_total_bytes != NO_READING)
        job_gpu->memory_total_bytes = sample->gpu->memory_total_bytes;
    /* What a sample shows after the job's end is its successor's. */
    if (candidate->job->energy.life.until_ns < sample->interval.until_ns)
        return;
    /* Until one of its processes has been seen, the driver may just not be listing them. */
    if (job_gpu->ownership == OWNERSHIP_SHARED)
        job_gpu->memory_bytes = job_gpu->was_used ? candidate->memory_bytes : NO_READING;
    else
        job_gpu->memory_bytes = sample->gpu->memory_used_bytes;
    job_gpu->memory_peak_bytes = MAX(job_gpu->memory_peak_bytes, job_gpu->memory_bytes);
}

static bool is_charged(const struct gpu_candidate *candidate)
{
    return candidate->job_gpu->ownership == OWNERSHIP_SOLE ||
           candidate->job_gpu->ownership == OWNERSHIP_SHARED;
}

/* A part of a shared card's energy is in each job's estimate, but is not its GPU's measurement. */
static void attribute_energy(const struct gpu_sample *sample, uint64_t energy_uj)
{
    struct energy_share *shares = alloc_zeroed(sample->count + 1, sizeof *shares);
    for (size_t i = 0; i < sample->count; i++) {
        if (is_charged(&sample->candidates[i]))
            shares[i] =
                (struct energy_share){sample->claims[i].life, MAX(sample->candidates[i].slices, 1)};
    }
    sample->tracker->energy.waiting_uj += division_apportion(
        energy_uj, sample->interval, MAX(sample->gpu->mig_slices, 1), shares, sample->count);
    for (size_t i = 0; i < sample->count; i++) {
        const struct gpu_candidate *candidate = &sample->candidates[i];
        candidate->job->energy.waiting_uj += shares[i].share_uj;
        if (candidate->job_gpu->ownership == OWNERSHIP_SOLE) {
            candidate->job->energy.waiting_own_uj += shares[i].share_uj;
            add_to_counter(&candidate->job_gpu->counters[GPU_ENERGY], shares[i].share_uj);
        } else if (candidate->job_gpu->ownership != OWNERSHIP_NONE) {
            candidate->job->energy.is_estimate = true;
        }
    }
    free(shares);
}

uint64_t gpu_attribute(struct tracker *tracker, const struct gpu_pids *gpu_pids,
                       struct gpu_attributed *last, size_t position, int64_t max_age_ns)
{
    const struct gpu *gpu = &tracker->readings->gpus[position];
    struct gpu_sample sample = {tracker, position, gpu,
                                alloc_zeroed(gpu->process_count + 1, sizeof(uint64_t))};
    for (size_t i = 0; i < gpu->process_count; i++)
        sample.process_jobs[i] = gpu_pid_job_number(gpu_pids, gpu->processes[i].pid);
    measure_growth(&sample, last);
    struct run *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        consider_job(&sample, job, max_age_ns);

    for (size_t i = 0; i < sample.count; i++) {
        struct job_gpu *job_gpu = sample.candidates[i].job_gpu;
        job_gpu->ownership =
            gpu_claim_ownership(sample.claims, sample.count, i, gpu->mig_slices > 0);
        if (job_gpu->ownership == OWNERSHIP_SHARED ||
            (job_gpu->ownership == OWNERSHIP_NONE && sample.claims[i].rank != RANK_FORMER))
            job_gpu->was_shared = true;
        if (job_gpu->ownership >= OWNERSHIP_SHARED)
            attribute_memory(&sample, &sample.candidates[i]);
        if (job_gpu->ownership >= OWNERSHIP_DISPUTED)
            attribute_counters(&sample, &sample.candidates[i]);
    }
    int64_t energy_uj = sample.growth[GPU_ENERGY];
    if (energy_uj != NO_READING)
        attribute_energy(&sample, (uint64_t)energy_uj);
    free(sample.claims);
    free(sample.candidates);
    free(sample.process_jobs);
    return (uint64_t)MAX(energy_uj, 0);
}
