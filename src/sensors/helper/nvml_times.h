/* How long a GPU has been busy and throttled, as counters. All zeros is a clock's start. */
#ifndef HELPER_NVML_TIMES_H
#define HELPER_NVML_TIMES_H

#include "sensors/helper/nvml_api.h"

struct busy_clock {
    int64_t total_ns;
    int64_t counted_until_ns; /* monotonic */
    nv_u64 newest_sample_us;  /* on the driver's clock; 0 while its samples are not in use */
};

struct throttle_clock {
    int64_t total_ns;
    int64_t read_ns;
    int64_t violation_ns[2]; /* for power and for heat */
};

/* Both return NO_READING if the card cannot say. */
int64_t nvml_busy_ns(struct busy_clock *clock, nv_device device, int64_t now_ns);
int64_t nvml_throttled_ns(struct throttle_clock *clock, nv_device device, int64_t now_ns);

#endif
