#include "sensors/gpus.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "sensors/meter.h"

#include <stdlib.h>
#include <string.h>

/* More than the helper ever waits for the driver's own samples. */
#define MAX_CARRIED_NS (2 * SECOND)

/* The driver reports time in lumps, so what does not fit in one interval is owed to the next. */
struct time_counter {
    int64_t total_ns;
    int64_t carried_ns;
};

struct gpu_totals {
    struct gpu last; /* as the driver had it; its processes are not ours */
    int64_t measured_ns;
    struct time_counter busy;
    struct time_counter throttled;
    int64_t energy_uj;
    int64_t ecc_corrected;
    int64_t ecc_uncorrected;
};

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t count_time(struct time_counter *counter, int64_t before_ns, int64_t after_ns,
                          int64_t elapsed_ns)
{
    int64_t rise_ns = elapsed_ns > 0 ? meter_rise(before_ns, after_ns) : NO_READING;
    int64_t due_ns = rise_ns >= 0 ? counter->carried_ns + rise_ns : 0;
    int64_t counted_ns = least(due_ns, elapsed_ns);
    counter->total_ns += counted_ns;
    counter->carried_ns = least(due_ns - counted_ns, MAX_CARRIED_NS);
    return after_ns >= 0 ? counter->total_ns : NO_READING;
}

static int64_t count_errors(int64_t *total, int64_t before, int64_t after, int64_t elapsed_ns)
{
    if (elapsed_ns > 0)
        meter_add(total, meter_rise(before, after));
    return after >= 0 ? *total : NO_READING;
}

static struct meter_reading as_meter(const struct gpu *gpu)
{
    return (struct meter_reading){
        .power_uw = gpu->power_uw, .energy_uj = gpu->energy_uj, .range_uj = NO_READING};
}

static int64_t count_energy(struct gpu_totals *totals, const struct gpu *raw, int64_t elapsed_ns)
{
    struct meter_reading before = as_meter(&totals->last);
    struct meter_reading after = as_meter(raw);
    if (elapsed_ns > 0)
        meter_add(&totals->energy_uj, meter_energy_uj(&before, &after, elapsed_ns));
    return raw->power_uw >= 0 || raw->energy_uj >= 0 ? totals->energy_uj : NO_READING;
}

static void add_gpu_reading(struct gpu_totals *totals, struct gpu *gpu, const struct gpu *raw,
                            int64_t sampled_ns, int64_t elapsed_ns)
{
    const struct gpu *last = &totals->last;
    /* Time counts for all of a card's counters or for none, or utilisation would read low. */
    if (!protocol_gpu_has_readings(last) || !protocol_gpu_has_readings(raw) ||
        (last->busy_ns >= 0) != (raw->busy_ns >= 0))
        elapsed_ns = 0;
    totals->measured_ns += elapsed_ns;

    struct gpu_process *processes =
        alloc_resized(gpu->processes, raw->process_count, sizeof *processes);
    for (size_t i = 0; i < raw->process_count; i++)
        processes[i] = raw->processes[i];
    *gpu = *raw;
    gpu->processes = processes;
    gpu->sampled_ns = protocol_gpu_has_readings(raw) ? sampled_ns : NO_READING;
    gpu->measured_ns = protocol_gpu_has_readings(raw) ? totals->measured_ns : NO_READING;
    gpu->busy_ns = count_time(&totals->busy, last->busy_ns, raw->busy_ns, elapsed_ns);
    gpu->throttled_ns =
        count_time(&totals->throttled, last->throttled_ns, raw->throttled_ns, elapsed_ns);
    gpu->energy_uj = count_energy(totals, raw, elapsed_ns);
    gpu->ecc_corrected =
        count_errors(&totals->ecc_corrected, last->ecc_corrected, raw->ecc_corrected, elapsed_ns);
    gpu->ecc_uncorrected = count_errors(&totals->ecc_uncorrected, last->ecc_uncorrected,
                                        raw->ecc_uncorrected, elapsed_ns);
    totals->last = *raw;
}

static const struct gpu *find_gpu(const struct gpu *gpus, size_t count, const char *uuid)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(gpus[i].uuid, uuid) == 0)
            return &gpus[i];
    }
    return NULL;
}

static void add_gpu(struct gpu_totals_list *list, struct readings *readings, const char *uuid)
{
    if (find_gpu(readings->gpus, readings->gpu_count, uuid) != NULL ||
        readings->gpu_count == MAX_GPUS)
        return;
    size_t last = readings->gpu_count++;
    readings->gpus = alloc_resized(readings->gpus, last + 1, sizeof *readings->gpus);
    list->items = alloc_resized(list->items, last + 1, sizeof *list->items);
    readings->gpus[last] = (struct gpu){0};
    memcpy(readings->gpus[last].uuid, uuid, GPU_UUID_SIZE);
    list->items[last] = (struct gpu_totals){0};
    protocol_clear_gpu(&list->items[last].last);
}

/* A card that has gone keeps its numbers only until another card takes them. */
static struct gpu missing_gpu(const struct gpu *gpu, const struct message *sample)
{
    struct gpu silent = *gpu;
    protocol_clear_gpu(&silent);
    silent.process_count = 0;
    for (size_t i = 0; i < sample->gpu_count; i++) {
        if (sample->gpus[i].index == silent.index)
            silent.index = -1;
        if (sample->gpus[i].minor == silent.minor)
            silent.minor = -1;
    }
    return silent;
}

void add_gpu_sample(struct gpu_totals_list *list, struct readings *readings,
                    const struct message *sample, int64_t elapsed_ns)
{
    for (size_t i = 0; i < sample->gpu_count; i++)
        add_gpu(list, readings, sample->gpus[i].uuid);
    for (size_t i = 0; i < readings->gpu_count; i++) {
        struct gpu *gpu = &readings->gpus[i];
        const struct gpu *found = find_gpu(sample->gpus, sample->gpu_count, gpu->uuid);
        struct gpu raw = found != NULL ? *found : missing_gpu(gpu, sample);
        add_gpu_reading(&list->items[i], gpu, &raw, sample->sampled_ns, elapsed_ns);
    }
}

void clear_gpu_readings(struct gpu_totals_list *list, struct readings *readings)
{
    add_gpu_sample(list, readings, &(struct message){.source = POWER_NVML}, 0);
}

void free_gpus(struct gpu_totals_list *list, struct readings *readings)
{
    for (size_t i = 0; i < readings->gpu_count; i++)
        free(readings->gpus[i].processes);
    free(readings->gpus);
    free(list->items);
}
