/* The agent's end of the sensors helper: starts it, keeps it running, and holds its readings. */
#ifndef AGENT_SENSORS_SENSORS_H
#define AGENT_SENSORS_SENSORS_H

#include "common/config.h"

/* No reading is negative. */
#define NO_READING INT64_C(-1)

enum { SENSOR_NAME_SIZE = 64, GPU_UUID_SIZE = 96, SENSOR_PROBLEM_SIZE = 256 };

/*
 * Counters (energy, and times) start from 0 with the agent, and never fall, whatever the hardware
 * or the helper does. They grow only over time that was measured. A source that has stopped
 * answering stays listed, with NO_READING for everything.
 */
struct power_sensor {
    char name[SENSOR_NAME_SIZE]; /* "rapl:package-0", "ipmi:Fan_Power": fit to name an instance */
    int64_t power_uw;
    int64_t energy_uj;
};

struct gpu_process {
    int32_t pid;
    int64_t memory_bytes;
};

struct gpu {
    char uuid[GPU_UUID_SIZE];
    char model[SENSOR_NAME_SIZE];
    int32_t index;       /* NVML's; -1 once the card has gone and another has it */
    int32_t minor;       /* of /dev/nvidiaN, or -1 */
    uint32_t mig_slices; /* 0 unless MIG is on */
    int64_t sampled_ns;  /* monotonic */
    int64_t measured_ns; /* the time over which the counters below have been kept */
    int64_t busy_ns;     /* never grows by more than measured_ns does; nor does throttled_ns */
    int64_t throttled_ns;
    int64_t energy_uj;
    int64_t ecc_corrected;
    int64_t ecc_uncorrected;
    int64_t power_uw;
    int64_t memory_used_bytes;
    int64_t memory_total_bytes;
    int64_t sm_clock_mhz;
    int64_t memory_clock_mhz;
    int64_t temperature_celsius;
    struct gpu_process *processes;
    size_t process_count;
};

/*
 * The source that stands for the node. No sensors_dispatch both changes it and adds to energy_uj.
 */
struct node_power {
    const char *source; /* "cray", "dcmi", "acpi", "sdr" or "rapl"; null until one has answered */
    bool includes_gpus; /* in the figures below */
    bool whole_node;    /* once the GPUs are added, if they are not included */
    int64_t sampled_ns; /* monotonic */
    int64_t measured_ns;
    int64_t power_uw;
    int64_t energy_uj;
};

enum source_state { SOURCE_OFF, SOURCE_STARTING, SOURCE_ABSENT, SOURCE_WORKING, SOURCE_FAILING };

struct source_status {
    enum source_state state;
    uint64_t failures;                 /* how often it has gone from any other state to failing */
    char problem[SENSOR_PROBLEM_SIZE]; /* empty unless it is failing */
    bool is_denied;                    /* it fails for want of permission, and is not tried again */
};

/* Sensors and GPUs are only ever added, so a position can serve as an instance id. */
struct readings {
    struct node_power node;
    struct power_sensor *sensors;
    size_t sensor_count;
    struct gpu *gpus;
    size_t gpu_count;
    struct source_status sources[POWER_SOURCE_COUNT];
};

struct sensors;

/*
 * Must be called before the agent gives up its privileges. Never waits. The processes that read the
 * sensors become `uid` and `gid`. `config` must outlive the result.
 */
struct sensors *sensors_start(const struct config *config, uid_t uid, gid_t gid)
    __attribute__((returns_nonnull));
void sensors_stop(struct sensors *sensors);

/* Readable when sensors_dispatch has work. The same for the whole life of `sensors`. */
int sensors_fd(const struct sensors *sensors);
/* Takes in readings, expires old ones and restarts the helper. True if any reading changed. */
bool sensors_dispatch(struct sensors *sensors);

/* Valid until the next sensors_dispatch. */
const struct readings *sensors_readings(const struct sensors *sensors);

#endif
