#include "sensors/helper/nvml_times.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"
#include "sensors/meter.h"

#include <stdlib.h>

/* The driver keeps about a hundred samples, and takes from one to six a second. */
enum { MAX_SAMPLES = 1024 };
#define MAX_SAMPLE_NS (1500 * MILLISECOND)

static int compare_samples(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct nv_sample *)left)->time_us,
                       ((const struct nv_sample *)right)->time_us);
}

static int64_t share_ns(int64_t length_ns, uint32_t percent)
{
    return length_ns / 100 * (percent < 100 ? percent : 100);
}

/* Each sample covers the time since the one before. Returns NV_NOT_FOUND if none is new. */
static int count_samples(struct busy_clock *clock, nv_device device, int64_t uncounted_ns)
{
    static struct nv_sample samples[MAX_SAMPLES];
    uint32_t count = MAX_SAMPLES;
    uint32_t type = NV_VALUE_UNSIGNED_INT;
    nv_u64 seen_us = clock->newest_sample_us;
    int status = NV_CALL(nvmlDeviceGetSamples, device, NV_UTILIZATION_SAMPLES, seen_us, &type,
                         &count, samples);
    if (status != NV_SUCCESS)
        return status;
    if (type != NV_VALUE_UNSIGNED_INT || count > MAX_SAMPLES)
        return NV_NOT_SUPPORTED;
    qsort(samples, count, sizeof *samples, compare_samples);
    int64_t covered_ns = 0;
    int64_t busy_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].time_us <= clock->newest_sample_us)
            continue;
        nv_u64 length_us = samples[i].time_us - clock->newest_sample_us;
        if (seen_us != 0 && length_us <= MAX_SAMPLE_NS / MICROSECOND) {
            covered_ns += (int64_t)length_us * MICROSECOND;
            busy_ns += share_ns((int64_t)length_us * MICROSECOND, samples[i].value.percent);
        }
        clock->newest_sample_us = samples[i].time_us;
    }
    /* The wall clock, which stamps them, has been set, or some were lost. Their mean still holds.
     */
    if (covered_ns > 0 && llabs(covered_ns - uncounted_ns) > MAX_SAMPLE_NS)
        busy_ns = (int64_t)((double)busy_ns / (double)covered_ns * (double)uncounted_ns);
    clock->total_ns += busy_ns;
    return clock->newest_sample_us != seen_us ? NV_SUCCESS : NV_NOT_FOUND;
}

/*
 * The present utilisation covers only the driver's last period, so a load that beats with our
 * interval would mislead it. It serves only while the driver's own samples do not come.
 */
int64_t nvml_busy_ns(struct busy_clock *clock, nv_device device, int64_t now_ns)
{
    int64_t uncounted_ns = clock->counted_until_ns > 0 ? now_ns - clock->counted_until_ns : 0;
    bool had_samples = clock->newest_sample_us != 0;
    int status = count_samples(clock, device, uncounted_ns);
    if (had_samples && status == NV_NOT_FOUND && uncounted_ns <= MAX_SAMPLE_NS)
        return clock->total_ns;
    clock->counted_until_ns = now_ns;
    if (had_samples && status == NV_SUCCESS)
        return clock->total_ns;

    if (status != NV_SUCCESS)
        clock->newest_sample_us = 0;
    struct nv_utilization present = {0};
    if (NV_CALL(nvmlDeviceGetUtilizationRates, device, &present) != NV_SUCCESS)
        return status == NV_SUCCESS ? clock->total_ns : NO_READING;
    clock->total_ns += share_ns(uncounted_ns, present.gpu);
    return clock->total_ns;
}

static int64_t read_violation_ns(nv_device device, uint32_t policy)
{
    struct nv_violation times = {0};
    int status = NV_CALL(nvmlDeviceGetViolationStatus, device, policy, &times);
    return status == NV_SUCCESS && times.violation_ns <= INT64_MAX ? (int64_t)times.violation_ns
                                                                   : NO_READING;
}

/* Causes overlap, so an interval counts its longest. A cause with no counter is sampled. */
int64_t nvml_throttled_ns(struct throttle_clock *clock, nv_device device, int64_t now_ns)
{
    static const nv_u64 counted_reasons[] = {
        [NV_POLICY_POWER] = NV_REASON_POWER_CAP, [NV_POLICY_THERMAL] = NV_REASON_THERMAL};
    nv_u64 reasons = 0;
    bool known = NV_CALL(nvmlDeviceGetCurrentClocksEventReasons, device, &reasons) == NV_SUCCESS ||
                 NV_CALL(nvmlDeviceGetCurrentClocksThrottleReasons, device, &reasons) == NV_SUCCESS;
    nv_u64 sampled = NV_REASON_HARDWARE | NV_REASON_HARDWARE_THERMAL | NV_REASON_POWER_BRAKE;
    int64_t longest_ns = 0;
    for (uint32_t policy = 0; policy < COUNT_OF(counted_reasons); policy++) {
        int64_t violation_ns = read_violation_ns(device, policy);
        int64_t rise_ns = meter_rise(clock->violation_ns[policy], violation_ns);
        clock->violation_ns[policy] = violation_ns;
        known |= violation_ns >= 0;
        if (rise_ns < 0)
            sampled |= counted_reasons[policy];
        else if (rise_ns > longest_ns)
            longest_ns = rise_ns;
    }
    if (clock->read_ns > 0)
        meter_add(&clock->total_ns,
                  (reasons & sampled) != 0 ? now_ns - clock->read_ns : longest_ns);
    clock->read_ns = now_ns;
    return known ? clock->total_ns : NO_READING;
}
