#include "agent/batch/details.h"
#include "agent/energy/energy.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/process_list.h"
#include "common/index.h"
#include "common/log.h"

#include <stdlib.h>
#include <sys/param.h>

enum gpu_rank gpu_claim_rank(struct gpu_evidence evidence)
{
    if (evidence.is_using)
        return RANK_CERTAIN;
    if (!evidence.is_listed && (evidence.has_hook_list || !evidence.was_using))
        return RANK_NONE;
    if (evidence.is_empty || (evidence.has_list && !evidence.is_listed))
        return RANK_FORMER;
    if (evidence.has_hook_list)
        return RANK_CERTAIN;
    return evidence.was_using ? RANK_CONFIRMED : RANK_ENVIRONMENT;
}

enum gpu_ownership gpu_claim_ownership(const struct gpu_claim *claims, size_t count,
                                       size_t position, bool is_split)
{
    if (is_split)
        return OWNERSHIP_SHARED;
    const struct gpu_claim *own = &claims[position];
    enum gpu_ownership ownership = OWNERSHIP_SOLE;
    for (size_t i = 0; i < count; i++) {
        if (i == position || claims[i].rank < own->rank ||
            span_overlap(claims[i].life, own->life) == 0)
            continue;
        if (claims[i].rank > own->rank)
            return OWNERSHIP_NONE;
        if (own->rank == RANK_CERTAIN)
            ownership = OWNERSHIP_SHARED;
        else if (i < position)
            ownership = OWNERSHIP_DISPUTED;
    }
    return ownership;
}

static int32_t number_of(const struct gpu *gpu, enum gpu_ids numbering)
{
    return numbering == GPU_IDS_MINOR ? gpu->minor : gpu->index;
}

/* Slurm numbers each MIG slice as a GPU, which moves the cards after it up. */
uint32_t gpu_slices_listed(const char *list, const struct readings *readings, size_t position,
                           enum gpu_ids numbering)
{
    const struct gpu *own = &readings->gpus[position];
    int32_t number = number_of(own, numbering);
    uint32_t first = (uint32_t)MAX(number, 0);
    for (size_t i = 0; i < readings->gpu_count; i++) {
        int32_t other = number_of(&readings->gpus[i], numbering);
        if (other >= 0 && other < number && readings->gpus[i].mig_slices > 0)
            first += readings->gpus[i].mig_slices - 1;
    }
    uint32_t slices = MAX(own->mig_slices, 1);
    uint32_t matches = gpu_list_matches(list, own->uuid, first, number >= 0 ? slices : 0);
    return MIN(matches, slices);
}

/* A process that is in no job may yet be adopted into one. */
#define NO_JOB_RETRY_NS (3 * SECOND)
#define GPU_PID_TIMEOUT_NS (500 * MILLISECOND)
/* A queue apart from the users', so that their hung files cannot hold it up. */
#define GPU_PID_QUEUE (UINT64_MAX - 1)

struct gpu_pid_query {
    int32_t pid;
    struct text cgroups;
};

struct gpu_pid_task {
    struct worker_task task;
    struct gpu_pids *gpu_pids; /* for the main thread alone */
    char *root;
    size_t count;
    struct gpu_pid_query queries[];
};

static int compare_pids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct gpu_pid *)left)->pid, ((const struct gpu_pid *)right)->pid);
}

static struct gpu_pid *find_gpu_pid(const struct gpu_pids *gpu_pids, int32_t pid)
{
    return gpu_pids->count > 0 ? bsearch(&(struct gpu_pid){pid}, gpu_pids->items, gpu_pids->count,
                                         sizeof *gpu_pids->items, compare_pids)
                               : NULL;
}

static uint64_t gpu_pid_job_number(const struct gpu_pids *gpu_pids, int32_t pid)
{
    const struct gpu_pid *gpu_pid = find_gpu_pid(gpu_pids, pid);
    return gpu_pid != NULL ? gpu_pid->job_number : 0;
}

static void read_cgroups(struct worker_task *task)
{
    struct gpu_pid_task *request = (struct gpu_pid_task *)task;
    for (size_t i = 0; i < request->count; i++) {
        struct gpu_pid_query *query = &request->queries[i];
        process_read_cgroups(request->root, (uint32_t)query->pid, &query->cgroups);
    }
}

static void finish_cgroups(struct worker_task *task, void *context)
{
    struct gpu_pid_task *request = (struct gpu_pid_task *)task;
    for (size_t i = 0; i < request->count; i++) {
        struct gpu_pid_query *query = &request->queries[i];
        struct gpu_pid *gpu_pid =
            context != NULL ? find_gpu_pid(request->gpu_pids, query->pid) : NULL;
        if (gpu_pid != NULL) {
            const struct run *run = pid_to_job_parse(context, query->cgroups.data).run;
            gpu_pid->job_number = run != NULL ? run->job->energy.number : 0;
            gpu_pid->expires_ns = run != NULL ? INT64_MAX : clock_monotonic() + NO_JOB_RETRY_NS;
        }
        text_free(&query->cgroups);
    }
    if (context != NULL) {
        request->gpu_pids->asked_ns = 0;
        request->gpu_pids->changed = true;
    }
    free(request->root);
    free(request);
}

static void list_present(struct gpu_pids *gpu_pids, const struct readings *readings)
{
    size_t count = 0;
    for (size_t i = 0; i < readings->gpu_count; i++)
        count += readings->gpus[i].process_count;
    struct gpu_pid *items = alloc_zeroed(count + 1, sizeof *items);
    struct gpu_pid *next = items;
    for (const struct gpu *gpu = readings->gpus; next < items + count; gpu++) {
        for (size_t i = 0; i < gpu->process_count; i++) {
            const struct gpu_pid *known = find_gpu_pid(gpu_pids, gpu->processes[i].pid);
            *next++ = known != NULL ? *known : (struct gpu_pid){gpu->processes[i].pid};
        }
    }
    qsort(items, count, sizeof *items, compare_pids);
    free(gpu_pids->items);
    gpu_pids->items = items;
    gpu_pids->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (gpu_pids->count == 0 || items[gpu_pids->count - 1].pid != items[i].pid)
            items[gpu_pids->count++] = items[i];
    }
}

bool gpu_pids_update(struct gpu_pids *gpu_pids, struct tracker *tracker)
{
    list_present(gpu_pids, tracker->readings);
    int64_t now_ns = clock_monotonic();
    if (gpu_pids->asked_ns != 0)
        return now_ns - gpu_pids->asked_ns < GPU_PID_TIMEOUT_NS;
    struct gpu_pid_task *request =
        alloc_zeroed(1, sizeof *request + gpu_pids->count * sizeof *request->queries);
    for (size_t i = 0; i < gpu_pids->count; i++) {
        if (gpu_pids->items[i].expires_ns <= now_ns)
            request->queries[request->count++].pid = gpu_pids->items[i].pid;
    }
    if (request->count == 0) {
        free(request);
        return false;
    }
    request->task = (struct worker_task){read_cgroups, finish_cgroups, .queue = GPU_PID_QUEUE};
    request->gpu_pids = gpu_pids;
    request->root = alloc_string(tracker->config->root);
    gpu_pids->asked_ns = now_ns;
    workers_submit(tracker->workers, &request->task);
    return true;
}

void gpu_pids_free(struct gpu_pids *gpu_pids)
{
    free(gpu_pids->items);
    *gpu_pids = (struct gpu_pids){0};
}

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
    bool by_hook = details_has(&job->details.from_hook, DETAIL_GPUS);
    const char *list =
        by_hook ? job->details.from_hook.texts[DETAIL_GPU_IDS] : job->energy.environment_gpus.data;
    if (list != NULL)
        candidate->slices = gpu_slices_listed(list, sample->tracker->readings, sample->position,
                                              site_policy_gpu_ids(sample->tracker));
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
    sample->claims[at] = (struct gpu_claim){suspension_last_active(job), gpu_claim_rank(evidence)};
}

static void add_to_counter(int64_t *counter, uint64_t amount)
{
    *counter = MAX(*counter, 0) + (int64_t)amount;
}

static void attribute_counters(const struct gpu_sample *sample,
                               const struct gpu_candidate *candidate)
{
    double held_ns = (double)span_overlap(suspension_last_active(candidate->job), sample->interval);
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
