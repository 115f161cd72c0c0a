#include "agent/tracker/job_energy.h"

#include "agent/batch/details.h"
#include "common/alloc.h"
#include "common/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

int64_t span_overlap(struct span left, struct span right)
{
    int64_t from_ns = MAX(left.from_ns, right.from_ns);
    int64_t until_ns = MIN(left.until_ns, right.until_ns);
    return until_ns > from_ns ? until_ns - from_ns : 0;
}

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

enum { SHARE_NUMBERS = 3 };
enum { AT_SOURCE = GPU_COUNTER_COUNT, AT_USED, AT_SHARED, AT_PEAK, AT_TOTAL, GPU_NUMBERS };

static void format_numbers(struct text *counters, const char *head, const int64_t *numbers,
                           size_t count)
{
    text_append(counters, head);
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] == NO_READING)
            text_append(counters, "-");
        else
            text_append_number(counters, (uint64_t)numbers[i]);
        text_append(counters, " ");
    }
}

void job_energy_format(const struct job_energy *job, struct text *counters)
{
    if (job->total_uj == 0 && job->measured_ns == 0 && job->gpu_count == 0 &&
        job->environment_gpus.length == 0)
        return;
    const int64_t share[SHARE_NUMBERS] = {(int64_t)(job->total_uj + job->waiting_uj),
                                          (int64_t)job->measured_ns, job->is_estimate};
    format_numbers(counters, ";E ", share, SHARE_NUMBERS);
    text_append(counters, text_string(&job->environment_gpus));
    for (size_t i = 0; i < job->gpu_count; i++) {
        const struct job_gpu *job_gpu = &job->gpus[i];
        int64_t numbers[GPU_NUMBERS] = {[AT_SOURCE] = job_gpu->source,
                                        [AT_USED] = job_gpu->was_used,
                                        [AT_SHARED] = job_gpu->was_shared,
                                        [AT_PEAK] = job_gpu->memory_peak_bytes,
                                        [AT_TOTAL] = job_gpu->memory_total_bytes};
        memcpy(numbers, job_gpu->counters, sizeof job_gpu->counters);
        format_numbers(counters, ";G ", numbers, GPU_NUMBERS);
        text_append_printable(counters, job_gpu->uuid);
    }
}

/* Returns the text that ends the part, for the caller to free; null if it is malformed. */
static char *parse_section(const char **cursor, const char *head, int64_t *numbers, size_t count)
{
    if (!scan_literal(cursor, head))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = 0;
        bool is_unknown = scan_literal(cursor, "-");
        /* With room to grow. */
        if ((!is_unknown && !scan_number(cursor, &number)) || number > INT64_MAX / 2 ||
            !scan_literal(cursor, " "))
            return NULL;
        numbers[i] = is_unknown ? NO_READING : (int64_t)number;
    }
    size_t length = strcspn(*cursor, ";");
    *cursor += length;
    return alloc_checked(strndup(*cursor - length, length));
}

static bool could_be_ours(const char *uuid)
{
    struct text written = {0};
    text_append_printable(&written, uuid);
    bool same =
        written.length > 0 && written.length < GPU_UUID_SIZE && strcmp(written.data, uuid) == 0;
    text_free(&written);
    return same;
}

static bool parse_job_gpu(const char **cursor, struct job_energy *job)
{
    int64_t numbers[GPU_NUMBERS];
    char *uuid = parse_section(cursor, ";G ", numbers, GPU_NUMBERS);
    bool valid = uuid != NULL && could_be_ours(uuid) &&
                 job_gpu_find(job, job_gpu_key(uuid)) == NULL && numbers[AT_SOURCE] >= 0 &&
                 numbers[AT_SOURCE] < GPU_SOURCE_COUNT;
    if (valid) {
        struct job_gpu *job_gpu = job_gpu_add(job, uuid);
        memcpy(job_gpu->counters, numbers, sizeof job_gpu->counters);
        job_gpu->source = (enum gpu_source)numbers[AT_SOURCE];
        job_gpu->was_used = numbers[AT_USED] > 0;
        job_gpu->was_shared = numbers[AT_SHARED] > 0;
        job_gpu->memory_peak_bytes = numbers[AT_PEAK];
        job_gpu->memory_total_bytes = numbers[AT_TOTAL];
    }
    free(uuid);
    return valid;
}

void job_energy_parse(const char *counters, struct job_energy *job)
{
    int64_t share[SHARE_NUMBERS];
    char *listed = parse_section(&counters, ";E ", share, SHARE_NUMBERS);
    if (listed != NULL && share[0] >= 0 && share[1] >= 0) {
        job->total_uj = (uint64_t)share[0];
        job->measured_ns = (uint64_t)share[1];
        job->is_estimate = share[2] > 0;
        gpu_list_merge(&job->environment_gpus, listed);
        while (parse_job_gpu(&counters, job))
            continue;
    }
    free(listed);
}
