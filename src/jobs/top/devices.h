/* A job's power, energy and GPUs on one host. */
#ifndef JOBS_TOP_DEVICES_H
#define JOBS_TOP_DEVICES_H

#include "jobs/pcp/pmcd_client.h"

#include <math.h>

enum device_metric {
    DEVICE_ENERGY,
    DEVICE_ENERGY_MEASURED,
    DEVICE_ENERGY_ESTIMATE,
    DEVICE_GPU,
    DEVICE_GPU_BUSY,
    DEVICE_GPU_MEASURED,
    DEVICE_GPU_MEMORY,
    DEVICE_METRIC_COUNT
};

/* For a table of `struct wanted`. */
// clang-format off
#define DEVICE_METRICS                                                                             \
    {AGENT_METRIC("job.energy.total")},                                                            \
    {AGENT_METRIC("job.energy.measured")},                                                         \
    {AGENT_METRIC("job.energy.estimate")},                                                         \
    {AGENT_METRIC("job.gpu.uuid"), .with_instance_names = true},                                   \
    {AGENT_METRIC("job.gpu.busy")},                                                                \
    {AGENT_METRIC("job.gpu.measured")},                                                            \
    {AGENT_METRIC("job.gpu.memory.used")}
// clang-format on

struct devices {
    int64_t energy_uj;
    int64_t energy_estimate; /* 1 or 0 */
    double watts;
    int64_t gpus;           /* that the sensors list */
    double gpu_utilization; /* their mean */
    int64_t gpu_memory_bytes;
};

#define NO_DEVICES ((struct devices){UNKNOWN, UNKNOWN, NAN, 0, NAN, UNKNOWN})

/* The sensors may be read less often than we sample, so a rate lasts until their next reading. */
struct gauge {
    enum device_metric metric;
    int instance;
    double rate;
    int64_t until_ns;
};

struct gauges {
    struct gauge *items;
    size_t count;
    size_t capacity;
};

struct device_reading {
    const struct fetch_result *previous;
    const struct fetch_result *current;
    size_t first_metric; /* where DEVICE_METRICS start */
};

/* `held` is the `next` of the sample before. */
struct devices devices_read(const struct device_reading *reading, int job, const char *job_name,
                            const struct gauges *held, struct gauges *next);

#endif
