/* What the agent tells the helper, in the one message that goes that way. */
#ifndef AGENT_SENSORS_PROTOCOL_H
#define AGENT_SENSORS_PROTOCOL_H

#include "agent/sensors/sensors.h"
#include "common/clock.h"
#include "common/config.h"

#include <limits.h>

#define HELPER_NAME "linux_cgroups_sensors"

/* The helper's end of a SOCK_SEQPACKET pair. Libraries may print, so it is not standard output. */
enum { HELPER_SOCKET_FD = 3 };

/* Raise it with any change in this file: an upgrade can put a new helper by an old agent. */
enum { PROTOCOL_VERSION = 2 };

/* A string that is not set is empty. */
struct helper_settings {
    uint32_t version;
    uid_t uid;
    gid_t gid;
    int64_t timeout_ns;
    int64_t interval_ns[POWER_SOURCE_COUNT]; /* 0 for a source that is off */
    enum bmc_protocol bmc_protocol;
    enum bmc_privilege bmc_privilege;
    char root[PATH_MAX];
    char bmc_host[PATH_MAX];
    char bmc_user[PATH_MAX];
    char bmc_password_file[PATH_MAX];
    char nvml_library[PATH_MAX];
    char sdr_total[SENSOR_NAME_SIZE]; /* as its instance is named */
};

/* How long a source may go without sending a message. */
static inline int64_t helper_settings_timeout_ns(const struct helper_settings *settings,
                                                 enum power_source source)
{
    return settings->interval_ns[source] + settings->timeout_ns;
}

/*
 * The helper's messages, one to a packet. They hold raw readings: the agent does the counting, so
 * that nothing is lost with the helper. "-" is a figure that could not be read.
 *
 *     SOURCE absent
 *     SOURCE failed TEXT
 *     SOURCE denied TEXT
 *     SOURCE sample RUN MONOTONIC_NS
 *     meter NAME IN_TOTAL POWER_UW ENERGY_UJ RANGE_UJ
 *     gpu UUID INDEX MINOR MIG_SLICES FIGURE... MODEL
 *     process PID BYTES
 */

enum { MAX_MESSAGE_BYTES = 128 * 1024, MAX_METERS = 512, MAX_GPUS = 64, MAX_GPU_PROCESSES = 2048 };

struct meter_reading {
    char name[SENSOR_NAME_SIZE];
    bool in_total; /* a source's total is the sum of these, which do not overlap */
    int64_t power_uw;
    int64_t energy_uj;
    int64_t range_uj; /* where energy_uj wraps */
};

enum message_kind { MESSAGE_SAMPLE, MESSAGE_ABSENT, MESSAGE_FAILED, MESSAGE_DENIED };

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

/* Arithmetic on two successive readings. Each result is NO_READING where it cannot be known. */

/* How far a counter that does not wrap has risen. One that fell was reset. */
int64_t meter_rise(int64_t before, int64_t after);

/* From the hardware's counter if possible, and otherwise from the power at both ends. */
int64_t meter_energy_uj(const struct meter_reading *before, const struct meter_reading *after,
                        int64_t elapsed_ns);

int64_t meter_mean_power_uw(int64_t energy_uj, int64_t elapsed_ns);

/* Adds what is known, and stops at the greatest value rather than overflow. */
void meter_add(int64_t *total, int64_t amount);
/* A sum that lacks a part becomes NO_READING. */
void meter_add_part(int64_t *sum, int64_t part);

/* How long to wait before starting a failed process again. */

/* Doubles from one interval up to five minutes, and starts afresh after a good spell of work. */
static inline int64_t backoff_next(int64_t last_wait_ns, int64_t interval_ns, int64_t worked_ns)
{
    if (last_wait_ns == 0 || worked_ns >= 30 * interval_ns)
        return interval_ns;
    return 2 * last_wait_ns < 5 * MINUTE ? 2 * last_wait_ns : 5 * MINUTE;
}

#endif
