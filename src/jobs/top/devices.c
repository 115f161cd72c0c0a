#include "jobs/top/devices.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <sys/param.h>

/* µJ in a ns. */
#define WATTS_PER_RATE 1000.0
#define LONGEST_SENSOR_INTERVAL_NS (10 * SECOND)

static int64_t now(const struct device_reading *reading, enum device_metric metric, int instance)
{
    return fetch_result_integer(reading->current, reading->first_metric + metric, instance);
}

static int64_t growth(const struct device_reading *reading, enum device_metric metric, int instance)
{
    int64_t before =
        fetch_result_integer(reading->previous, reading->first_metric + metric, instance);
    int64_t after = now(reading, metric, instance);
    bool comparable = reading->previous->connection == reading->current->connection &&
                      before != UNKNOWN && after >= before;
    return comparable ? after - before : UNKNOWN;
}

/* Over the time that the sensors covered, which is the next metric. */
static double rate(const struct device_reading *reading, enum device_metric metric, int instance,
                   const struct gauges *held, struct gauges *next)
{
    int64_t amount = growth(reading, metric, instance);
    int64_t measured_ns = growth(reading, metric + 1, instance);
    int64_t now_ns = reading->current->answered_ns;
    if (amount == UNKNOWN || measured_ns == UNKNOWN)
        return NAN;
    struct gauge gauge = {metric, instance, NAN};
    if (measured_ns > 0) {
        gauge.rate = (double)amount / (double)measured_ns;
        gauge.until_ns = now_ns + 3 * MIN(measured_ns, INT64_MAX / 8);
    }
    for (size_t i = 0; measured_ns == 0 && i < held->count; i++) {
        if (held->items[i].metric == metric && held->items[i].instance == instance)
            gauge = held->items[i];
    }
    if (now_ns > gauge.until_ns)
        return NAN;
    next->items = alloc_room(next->items, &next->capacity, next->count + 1, sizeof gauge);
    next->items[next->count++] = gauge;
    return gauge.rate;
}

/* Readings come whole, so the time that they cover can fall short by one, but by no more. */
static bool had_outage(const struct device_reading *reading, int job)
{
    int64_t measured_ns = growth(reading, DEVICE_ENERGY_MEASURED, job);
    int64_t elapsed_ns = reading->current->asked_ns - reading->previous->answered_ns;
    return measured_ns > 0 && elapsed_ns - elapsed_ns / 10 - measured_ns >
                                  MIN(measured_ns, LONGEST_SENSOR_INTERVAL_NS);
}

struct devices devices_read(const struct device_reading *reading, int job, const char *job_name,
                            const struct gauges *held, struct gauges *next)
{
    struct devices devices = {
        .energy_uj = now(reading, DEVICE_ENERGY, job),
        .energy_estimate = now(reading, DEVICE_ENERGY_ESTIMATE, job),
        .watts = WATTS_PER_RATE * rate(reading, DEVICE_ENERGY, job, held, next),
    };
    size_t listing = reading->first_metric + DEVICE_GPU;
    double busy = 0;
    for (size_t i = 0; i < fetch_result_count(reading->current, listing); i++) {
        int gpu = fetch_result_instance(reading->current, listing, i);
        const char *name = fetch_result_instance_name(reading->current, listing, gpu);
        if (name == NULL || !scan_literal(&name, job_name) || !scan_literal(&name, "::"))
            continue;
        devices.gpus++;
        busy += rate(reading, DEVICE_GPU_BUSY, gpu, held, next);
        devices.gpu_memory_bytes =
            fetch_result_sum(devices.gpu_memory_bytes, now(reading, DEVICE_GPU_MEMORY, gpu));
    }
    devices.gpu_utilization = devices.gpus > 0 ? busy / (double)devices.gpus : NAN;
    if (devices.gpus == 0)
        devices.gpu_memory_bytes = UNKNOWN;
    /* The GPUs' energy goes on while the node's meter, and so the measured time, stands still. */
    else if (had_outage(reading, job))
        devices.watts = NAN;
    return devices;
}
