/* The part of NVIDIA's management library that is used. A test compares it with their nvml.h. */
#ifndef AGENT_SENSORS_HELPER_NVML_API_H
#define AGENT_SENSORS_HELPER_NVML_API_H

#include <stdint.h>

enum {
    NV_SUCCESS = 0,
    NV_NOT_SUPPORTED = 3,
    NV_NO_PERMISSION = 4,
    NV_NOT_FOUND = 6,
    NV_INSUFFICIENT_SIZE = 7,
    NV_DRIVER_NOT_LOADED = 9,
    NV_GPU_IS_LOST = 15,
};

enum {
    NV_TEXT_SIZE = 96,
    NV_CLOCK_SM = 1,
    NV_CLOCK_MEMORY = 2,
    NV_TEMPERATURE_GPU = 0,
    NV_ECC_CORRECTED = 0,
    NV_ECC_UNCORRECTED = 1,
    NV_ECC_VOLATILE = 0,
    NV_UTILIZATION_SAMPLES = 1,
    NV_VALUE_UNSIGNED_INT = 1,
    NV_POLICY_THERMAL = 1,
    NV_MIG_ENABLED = 1,
};

/* Why the clocks are held down. */
enum {
    NV_REASON_HARDWARE = 0x8,
    NV_REASON_THERMAL = 0x20,
    NV_REASON_HARDWARE_THERMAL = 0x40,
    NV_REASON_POWER_BRAKE = 0x80,
};

#define NV_VERSIONED(type, version) ((uint32_t)sizeof(type) | (uint32_t)(version) << 24)

/* NVML's spelling of 64 bits, which is not uint64_t's on every platform. */
typedef unsigned long long nv_u64;
typedef struct nv_card *nv_device;

struct nv_memory {
    nv_u64 total, free, used;
};

struct nv_memory_v2 {
    uint32_t version;
    nv_u64 total, reserved, free, used;
};

struct nv_utilization {
    uint32_t gpu, memory;
};

struct nv_sample {
    nv_u64 time_us;
    union {
        uint32_t percent;
        nv_u64 widest;
    } value;
};

struct nv_violation {
    nv_u64 reference_us, violation_ns;
};

struct nv_temperature {
    uint32_t version;
    uint32_t sensor;
    int32_t celsius;
};

struct nv_process_v1 {
    uint32_t pid;
    nv_u64 memory_bytes;
};

/* Also what the _v3 call fills in. */
struct nv_process_v2 {
    uint32_t pid;
    nv_u64 memory_bytes;
    uint32_t gpu_instance, compute_instance;
};

/* Each call's name and parameters. All return a status. */
#define NV_CALLS(CALL)                                                                             \
    CALL(nvmlInit_v2, void)                                                                        \
    CALL(nvmlDeviceGetCount_v2, uint32_t *)                                                        \
    CALL(nvmlDeviceGetHandleByIndex_v2, uint32_t, nv_device *)                                     \
    CALL(nvmlDeviceGetUUID, nv_device, char *, uint32_t)                                           \
    CALL(nvmlDeviceGetName, nv_device, char *, uint32_t)                                           \
    CALL(nvmlDeviceGetMinorNumber, nv_device, uint32_t *)                                          \
    CALL(nvmlDeviceGetMemoryInfo, nv_device, struct nv_memory *)                                   \
    CALL(nvmlDeviceGetMemoryInfo_v2, nv_device, struct nv_memory_v2 *)                             \
    CALL(nvmlDeviceGetPowerUsage, nv_device, uint32_t *)                                           \
    CALL(nvmlDeviceGetTotalEnergyConsumption, nv_device, nv_u64 *)                                 \
    CALL(nvmlDeviceGetClockInfo, nv_device, uint32_t, uint32_t *)                                  \
    CALL(nvmlDeviceGetTemperature, nv_device, uint32_t, uint32_t *)                                \
    CALL(nvmlDeviceGetTemperatureV, nv_device, struct nv_temperature *)                            \
    CALL(nvmlDeviceGetTotalEccErrors, nv_device, uint32_t, uint32_t, nv_u64 *)                     \
    CALL(nvmlDeviceGetUtilizationRates, nv_device, struct nv_utilization *)                        \
    CALL(nvmlDeviceGetSamples, nv_device, uint32_t, nv_u64, uint32_t *, uint32_t *,                \
         struct nv_sample *)                                                                       \
    CALL(nvmlDeviceGetViolationStatus, nv_device, uint32_t, struct nv_violation *)                 \
    CALL(nvmlDeviceGetCurrentClocksEventReasons, nv_device, nv_u64 *)                              \
    CALL(nvmlDeviceGetCurrentClocksThrottleReasons, nv_device, nv_u64 *)                           \
    CALL(nvmlDeviceGetMigMode, nv_device, uint32_t *, uint32_t *)                                  \
    CALL(nvmlDeviceGetMaxMigDeviceCount, nv_device, uint32_t *)                                    \
    CALL(nvmlDeviceGetMigDeviceHandleByIndex, nv_device, uint32_t, nv_device *)                    \
    CALL(nvmlDeviceGetComputeRunningProcesses, nv_device, uint32_t *, struct nv_process_v1 *)      \
    CALL(nvmlDeviceGetComputeRunningProcesses_v2, nv_device, uint32_t *, struct nv_process_v2 *)   \
    CALL(nvmlDeviceGetComputeRunningProcesses_v3, nv_device, uint32_t *, struct nv_process_v2 *)

/* A call that this driver lacks is null. */
struct nv_library {
#define NV_MEMBER(name, ...) int (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
    NV_CALLS(NV_MEMBER)
#undef NV_MEMBER
    const char *(*nvmlErrorString)(int);
};

extern struct nv_library nv;

#define NV_CALL(name, ...) (nv.name != NULL ? nv.name(__VA_ARGS__) : NV_NOT_SUPPORTED)

#endif
