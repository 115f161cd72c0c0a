#include "agent/sensors/protocol.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <stdio.h>
#include <stdlib.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:"

/* Leaves room to add two figures. */
#define MAX_FIGURE (INT64_MAX / 4)

#define AT(member) offsetof(struct gpu, member)
static const size_t gpu_figures[] = {
    AT(busy_ns),         AT(throttled_ns),     AT(energy_uj),           AT(ecc_corrected),
    AT(ecc_uncorrected), AT(power_uw),         AT(memory_used_bytes),   AT(memory_total_bytes),
    AT(sm_clock_mhz),    AT(memory_clock_mhz), AT(temperature_celsius),
};

static int64_t *gpu_figure(const struct gpu *gpu, size_t position)
{
    return (int64_t *)(void *)((char *)gpu + gpu_figures[position]);
}

void protocol_clear_gpu(struct gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(gpu_figures); i++)
        *gpu_figure(gpu, i) = NO_READING;
}

bool protocol_gpu_has_readings(const struct gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(gpu_figures); i++) {
        if (*gpu_figure(gpu, i) >= 0)
            return true;
    }
    return false;
}

void protocol_make_name(char *name)
{
    for (char *at = name; *(at += strspn(at, NAME_CHARACTERS)) != '\0';)
        *at = '_';
}

static void append_figure(struct text *text, int64_t figure)
{
    text_append(text, " ");
    if (figure >= 0 && figure <= MAX_FIGURE)
        text_append_number(text, (uint64_t)figure);
    else
        text_append(text, "-");
}

void protocol_append_meter(struct text *text, const struct meter_reading *meter)
{
    text_append_format(text, "meter %s %d", meter->name, meter->in_total);
    append_figure(text, meter->power_uw);
    append_figure(text, meter->energy_uj);
    append_figure(text, meter->range_uj);
    text_append(text, "\n");
}

void protocol_append_gpu(struct text *text, const struct gpu *gpu)
{
    text_append_format(text, "gpu %s", gpu->uuid);
    append_figure(text, gpu->index);
    append_figure(text, gpu->minor);
    append_figure(text, gpu->mig_slices);
    for (size_t i = 0; i < COUNT_OF(gpu_figures); i++)
        append_figure(text, *gpu_figure(gpu, i));
    text_append(text, " ");
    text_append_printable(text, gpu->model);
    text_append(text, "\n");
    for (size_t i = 0; i < gpu->process_count; i++) {
        text_append(text, "process");
        append_figure(text, gpu->processes[i].pid);
        append_figure(text, gpu->processes[i].memory_bytes);
        text_append(text, "\n");
    }
}

static bool scan_count(const char **cursor, int64_t limit, int64_t *count)
{
    uint64_t number = 0;
    if (!scan_literal(cursor, " ") || !scan_number(cursor, &number) || number > (uint64_t)limit)
        return false;
    *count = (int64_t)number;
    return true;
}

static bool scan_figure(const char **cursor, int64_t limit, int64_t *figure)
{
    *figure = NO_READING;
    return scan_literal(cursor, " -") || scan_count(cursor, limit, figure);
}

static bool scan_name(const char **cursor, char *name, size_t size)
{
    size_t length = strspn(*cursor, NAME_CHARACTERS);
    snprintf(name, size, "%.*s", (int)length, *cursor);
    *cursor += length;
    return length > 0 && length < size;
}

/* The rest of the line, cut to fit. */
static bool scan_words(const char **cursor, char *words, size_t size)
{
    if (!scan_literal(cursor, " "))
        return false;
    size_t length = strcspn(*cursor, "\n");
    snprintf(words, size, "%.*s", (int)length, *cursor);
    *cursor += length;
    return true;
}

static bool scan_meter(const char **cursor, struct message *message)
{
    struct meter_reading meter = {0};
    int64_t in_total = 0;
    if (message->meter_count == MAX_METERS || !scan_name(cursor, meter.name, sizeof meter.name) ||
        !scan_count(cursor, 1, &in_total) || !scan_figure(cursor, MAX_FIGURE, &meter.power_uw) ||
        !scan_figure(cursor, MAX_FIGURE, &meter.energy_uj) ||
        !scan_figure(cursor, MAX_FIGURE, &meter.range_uj))
        return false;
    for (size_t i = 0; i < message->meter_count; i++) {
        if (strcmp(message->meters[i].name, meter.name) == 0)
            return false;
    }
    meter.in_total = in_total == 1;
    message->meters = alloc_resized(message->meters, message->meter_count + 1, sizeof meter);
    message->meters[message->meter_count++] = meter;
    return true;
}

static bool scan_gpu(const char **cursor, struct message *message)
{
    struct gpu gpu = {0};
    int64_t index = 0;
    int64_t minor = 0;
    int64_t slices = 0;
    if (message->gpu_count == MAX_GPUS || !scan_name(cursor, gpu.uuid, sizeof gpu.uuid) ||
        !scan_count(cursor, INT32_MAX, &index) || !scan_figure(cursor, INT32_MAX, &minor) ||
        !scan_count(cursor, INT32_MAX, &slices))
        return false;
    for (size_t i = 0; i < COUNT_OF(gpu_figures); i++) {
        if (!scan_figure(cursor, MAX_FIGURE, gpu_figure(&gpu, i)))
            return false;
    }
    for (size_t i = 0; i < message->gpu_count; i++) {
        if (strcmp(message->gpus[i].uuid, gpu.uuid) == 0)
            return false;
    }
    gpu.index = (int32_t)index;
    gpu.minor = (int32_t)minor;
    gpu.mig_slices = (uint32_t)slices;
    if (!scan_words(cursor, gpu.model, sizeof gpu.model))
        return false;
    message->gpus = alloc_resized(message->gpus, message->gpu_count + 1, sizeof gpu);
    message->gpus[message->gpu_count++] = gpu;
    return true;
}

static bool scan_process(const char **cursor, struct message *message)
{
    int64_t pid = 0;
    int64_t bytes = 0;
    if (message->gpu_count == 0 || !scan_count(cursor, INT32_MAX, &pid) ||
        !scan_figure(cursor, MAX_FIGURE, &bytes))
        return false;
    struct gpu *gpu = &message->gpus[message->gpu_count - 1];
    gpu->processes = alloc_resized(gpu->processes, gpu->process_count + 1, sizeof *gpu->processes);
    gpu->processes[gpu->process_count++] = (struct gpu_process){(int32_t)pid, bytes};
    return true;
}

static bool scan_heading(const char **cursor, struct message *message)
{
    while (!scan_literal(cursor, power_source_names[message->source])) {
        if (++message->source == POWER_SOURCE_COUNT)
            return false;
    }
    if (scan_literal(cursor, " absent")) {
        message->kind = MESSAGE_ABSENT;
        return true;
    }
    bool is_denied = scan_literal(cursor, " denied");
    if (is_denied || scan_literal(cursor, " failed")) {
        message->kind = is_denied ? MESSAGE_DENIED : MESSAGE_FAILED;
        return scan_words(cursor, message->problem, sizeof message->problem);
    }
    return scan_literal(cursor, " sample") && scan_count(cursor, MAX_FIGURE, &message->run) &&
           scan_count(cursor, MAX_FIGURE, &message->sampled_ns);
}

static bool scan_row(const char **cursor, struct message *message)
{
    if (message->kind != MESSAGE_SAMPLE)
        return false;
    if (message->source != POWER_NVML)
        return scan_literal(cursor, "meter ") && scan_meter(cursor, message);
    if (scan_literal(cursor, "gpu "))
        return scan_gpu(cursor, message);
    return scan_literal(cursor, "process") && scan_process(cursor, message);
}

bool protocol_parse(const char *text, size_t length, struct message *message)
{
    *message = (struct message){0};
    const char *at = text;
    bool good = scan_heading(&at, message) && scan_literal(&at, "\n");
    while (good && at < text + length)
        good = scan_row(&at, message) && scan_literal(&at, "\n");
    if (!good)
        protocol_free(message);
    return good;
}

void protocol_free(struct message *message)
{
    for (size_t i = 0; i < message->gpu_count; i++)
        free(message->gpus[i].processes);
    free(message->gpus);
    free(message->meters);
    *message = (struct message){0};
}

/* No RAPL zone draws 10 kW. */
#define MAX_WRAPPING_POWER_UW 1e10

static int64_t rounded(double figure)
{
    return figure < (double)(INT64_MAX / 2) ? (int64_t)(figure + 0.5) : NO_READING;
}

static double seconds(int64_t length_ns)
{
    return (double)length_ns / (double)SECOND;
}

int64_t meter_rise(int64_t before, int64_t after)
{
    return before >= 0 && after >= before ? after - before : NO_READING;
}

/* A reset, as after a suspend, is also a fall. It shows by the power that a wrap would imply. */
static int64_t rise_over_wrap(int64_t before_uj, const struct meter_reading *after,
                              int64_t elapsed_ns)
{
    if (after->energy_uj < 0 || before_uj < 0 || before_uj > after->range_uj)
        return NO_READING;
    int64_t rise_uj = after->range_uj - before_uj + after->energy_uj;
    return (double)rise_uj <= MAX_WRAPPING_POWER_UW * seconds(elapsed_ns + SECOND) ? rise_uj
                                                                                   : NO_READING;
}

int64_t meter_energy_uj(const struct meter_reading *before, const struct meter_reading *after,
                        int64_t elapsed_ns)
{
    int64_t energy_uj = meter_rise(before->energy_uj, after->energy_uj);
    if (energy_uj < 0)
        energy_uj = rise_over_wrap(before->energy_uj, after, elapsed_ns);
    if (energy_uj < 0 && before->power_uw >= 0 && after->power_uw >= 0)
        energy_uj = rounded((double)(before->power_uw + after->power_uw) / 2 * seconds(elapsed_ns));
    return energy_uj;
}

int64_t meter_mean_power_uw(int64_t energy_uj, int64_t elapsed_ns)
{
    return energy_uj >= 0 && elapsed_ns > 0 ? rounded((double)energy_uj / seconds(elapsed_ns))
                                            : NO_READING;
}

void meter_add(int64_t *total, int64_t amount)
{
    if (amount > 0 && __builtin_add_overflow(*total, amount, total))
        *total = INT64_MAX;
}

void meter_add_part(int64_t *sum, int64_t part)
{
    if (*sum < 0 || part < 0)
        *sum = NO_READING;
    else
        meter_add(sum, part);
}
