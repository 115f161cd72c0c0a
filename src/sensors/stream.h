/*
 * The helper's messages, one to a packet. They hold raw readings: the agent does the counting, so
 * that nothing is lost with the helper. "-" is a figure that could not be read.
 *
 *     SOURCE absent
 *     SOURCE failed TEXT
 *     SOURCE sample RUN MONOTONIC_NS
 *     meter NAME IN_TOTAL POWER_UW ENERGY_UJ RANGE_UJ
 *     gpu UUID INDEX MINOR MIG_SLICES FIGURE... MODEL
 *     process PID BYTES
 */
#ifndef SENSORS_STREAM_H
#define SENSORS_STREAM_H

#include "sensors/sensors.h"

enum { MAX_MESSAGE_BYTES = 128 * 1024, MAX_METERS = 512, MAX_GPUS = 64, MAX_GPU_PROCESSES = 2048 };

struct meter_reading {
    char name[SENSOR_NAME_SIZE];
    bool in_total; /* a source's total is the sum of these, which do not overlap */
    int64_t power_uw;
    int64_t energy_uj;
    int64_t range_uj; /* where energy_uj wraps */
};

enum message_kind { MESSAGE_SAMPLE, MESSAGE_ABSENT, MESSAGE_FAILED };

struct message {
    enum power_source source;
    enum message_kind kind;
    char problem[SENSOR_PROBLEM_SIZE];
    int64_t run; /* counters of different runs cannot be compared */
    int64_t sampled_ns;
    struct meter_reading *meters;
    size_t meter_count;
    struct gpu *gpus; /* with the driver's counters, and no sampled_ns or measured_ns */
    size_t gpu_count;
};

/* `text` has a NUL after `length` bytes. On false there is nothing to free. */
bool protocol_parse(const char *text, size_t length, struct message *message);
void protocol_free(struct message *message);

void protocol_append_meter(struct text *text, const struct meter_reading *meter);
void protocol_append_gpu(struct text *text, const struct gpu *gpu);

/* Makes `name` fit for the stream and for an instance: other characters become underscores. */
void protocol_make_name(char *name);
/* Sets every figure to NO_READING. */
void protocol_clear_gpu(struct gpu *gpu);
/* Whether it has any figure. */
bool protocol_gpu_has_readings(const struct gpu *gpu);

#endif
