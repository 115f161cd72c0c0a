/*
 * Stands in for NVIDIA's management library. It reads the files gpu0, gpu1... and driver from its
 * own folder at each call; qa/lib/sensors.sh lists their keys. A key that is missing is a figure
 * that the card does not support. Every call has the type that nvml_api.h gives it.
 */
#include "agent/sensors/helper/nvml_api.h"
#include "common/clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef DRIVER_GENERATION
#define DRIVER_GENERATION 3
#endif

#define DECLARE(name, ...) int name(__VA_ARGS__);
NV_CALLS(DECLARE)
const char *nvmlErrorString(int status);

enum { MAX_CARDS = 16, MAX_SLICES = 7, VALUE_SIZE = 4096, SAMPLES_KEPT = 400, NO_PERMISSION = 4 };
enum { VERSION_MISMATCH = 25, SAMPLE_US = 50000 };

static struct nv_card {
    uint32_t index;
    int slice; /* -1 for the whole card */
} handles[MAX_CARDS][MAX_SLICES + 1];

static FILE *open_beside(const char *file, const char *mode)
{
    Dl_info self;
    char path[PATH_MAX];
    dladdr(handles, &self);
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
             self.dli_fname, file);
    return fopen(path, mode);
}

/* The last line that sets the key wins. */
static bool look_up(const char *file, const char *key, char value[VALUE_SIZE])
{
    FILE *stream = open_beside(file, "re");
    value[0] = '\0';
    for (char line[VALUE_SIZE]; stream != NULL && fgets(line, sizeof line, stream) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, key, strlen(key)) == 0 && line[strlen(key)] == '=')
            snprintf(value, VALUE_SIZE, "%s", line + strlen(key) + 1);
    }
    if (stream != NULL)
        fclose(stream);
    return value[0] != '\0';
}

static int driver_status(void)
{
    char state[VALUE_SIZE];
    while (look_up("driver", "state", state) && strcmp(state, "hung") == 0)
        usleep(20000);
    if (strcmp(state, "crashing") == 0)
        raise(SIGKILL);
    if (strcmp(state, "denied") == 0)
        return NV_NO_PERMISSION;
    return strcmp(state, "unloaded") == 0 ? NV_DRIVER_NOT_LOADED : NV_SUCCESS;
}

static int card_text(nv_device device, const char *key, char value[VALUE_SIZE])
{
    char file[16];
    snprintf(file, sizeof file, "gpu%u", device->index);
    int status = driver_status();
    if (status == NV_SUCCESS && look_up(file, "lost", value))
        status = NV_GPU_IS_LOST;
    if (status == NV_SUCCESS && !look_up(file, key, value))
        status = NV_NOT_SUPPORTED;
    return status;
}

static int card_wide(nv_device device, const char *key, nv_u64 *number)
{
    char value[VALUE_SIZE];
    int status = card_text(device, key, value);
    if (status == NV_SUCCESS)
        *number = strtoull(value, NULL, 0);
    return status;
}

static int card_number(nv_device device, const char *key, uint32_t *number)
{
    nv_u64 wide = 0;
    int status = card_wide(device, key, &wide);
    if (status == NV_SUCCESS)
        *number = (uint32_t)wide;
    return status;
}

static int card_string(nv_device device, const char *key, char *string, uint32_t size)
{
    char value[VALUE_SIZE];
    int status = card_text(device, key, value);
    if (status == NV_SUCCESS && snprintf(string, size, "%s", value) >= (int)size)
        status = NV_INSUFFICIENT_SIZE;
    return status;
}

static bool is_split(nv_device device)
{
    uint32_t slices = 0;
    return card_number(device, "mig", &slices) == NV_SUCCESS && slices > 0;
}

const char *nvmlErrorString(int status)
{
    return status == NV_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "GPU is lost";
}

/* Adds a line to the file "starts". */
int nvmlInit_v2(void)
{
    FILE *starts = open_beside("starts", "ae");
    if (starts != NULL) {
        fputs("start\n", starts);
        fclose(starts);
    }
    return driver_status();
}

int nvmlDeviceGetCount_v2(uint32_t *count)
{
    char file[16];
    char uuid[VALUE_SIZE];
    for (*count = 0; *count < MAX_CARDS; ++*count) {
        snprintf(file, sizeof file, "gpu%u", *count);
        if (!look_up(file, "uuid", uuid))
            break;
    }
    return driver_status();
}

int nvmlDeviceGetHandleByIndex_v2(uint32_t index, nv_device *device)
{
    *device = &handles[index][MAX_SLICES];
    **device = (struct nv_card){index, -1};
    return NV_SUCCESS;
}

int nvmlDeviceGetUUID(nv_device device, char *uuid, uint32_t size)
{
    return card_string(device, "uuid", uuid, size);
}

int nvmlDeviceGetName(nv_device device, char *name, uint32_t size)
{
    return card_string(device, "model", name, size);
}

int nvmlDeviceGetMinorNumber(nv_device device, uint32_t *minor)
{
    return card_number(device, "minor", minor);
}

int nvmlDeviceGetMemoryInfo(nv_device device, struct nv_memory *memory)
{
    nv_u64 reserved = 0;
    card_wide(device, "memory_reserved", &reserved);
    card_wide(device, "memory_used", &memory->used);
    memory->used += reserved;
    int status = card_wide(device, "memory_total", &memory->total);
    memory->free = memory->total - memory->used;
    return status;
}

int nvmlDeviceGetPowerUsage(nv_device device, uint32_t *power_mw)
{
    return card_number(device, "power_mw", power_mw);
}

int nvmlDeviceGetTotalEnergyConsumption(nv_device device, nv_u64 *energy_mj)
{
    uint32_t delay_ms = 0;
    if (card_number(device, "delay_ms", &delay_ms) == NV_SUCCESS)
        usleep(delay_ms * 1000);
    return card_wide(device, "energy_mj", energy_mj);
}

int nvmlDeviceGetClockInfo(nv_device device, uint32_t clock, uint32_t *mhz)
{
    if (clock != NV_CLOCK_SM && clock != NV_CLOCK_MEMORY)
        return NV_NOT_SUPPORTED;
    return card_number(device, clock == NV_CLOCK_SM ? "sm_mhz" : "memory_mhz", mhz);
}

int nvmlDeviceGetTotalEccErrors(nv_device device, uint32_t kind, uint32_t span, nv_u64 *count)
{
    if (span != NV_ECC_VOLATILE)
        return NV_NOT_SUPPORTED;
    return card_wide(device, kind == NV_ECC_CORRECTED ? "ecc_corrected" : "ecc_uncorrected", count);
}

/* With burst_ms, the card works only for that long in each second of the monotonic clock. */
static uint32_t percent_at(nv_u64 monotonic_us, uint32_t percent, uint32_t burst_ms)
{
    return (monotonic_us - 1) / 1000 % 1000 < burst_ms ? percent : 0;
}

static int read_load(nv_device device, uint32_t *percent, uint32_t *burst_ms)
{
    *burst_ms = 1000;
    card_number(device, "burst_ms", burst_ms);
    return is_split(device) ? NV_NOT_SUPPORTED : card_number(device, "utilization", percent);
}

static nv_u64 last_sample_us(void)
{
    return (nv_u64)(clock_monotonic() / MICROSECOND) / SAMPLE_US * SAMPLE_US;
}

int nvmlDeviceGetUtilizationRates(nv_device device, struct nv_utilization *utilization)
{
    uint32_t percent = 0;
    uint32_t burst_ms = 0;
    int status = read_load(device, &percent, &burst_ms);
    *utilization = (struct nv_utilization){.gpu = percent_at(last_sample_us(), percent, burst_ms)};
    return status;
}

/* Newest first, since NVML promises no order. With clock_us, the driver's clock is that far off. */
int nvmlDeviceGetSamples(nv_device device, uint32_t kind, nv_u64 seen_us, uint32_t *type,
                         uint32_t *count, struct nv_sample *samples)
{
    uint32_t percent = 0;
    uint32_t burst_ms = 0;
    nv_u64 offset_us = 0;
    int status = read_load(device, &percent, &burst_ms);
    if (status == NV_SUCCESS)
        status = card_wide(device, "clock_us", &offset_us);
    if (status != NV_SUCCESS || kind != NV_UTILIZATION_SAMPLES)
        return status != NV_SUCCESS ? status : NV_NOT_SUPPORTED;
    uint32_t room = *count < SAMPLES_KEPT ? *count : SAMPLES_KEPT;
    *type = NV_VALUE_UNSIGNED_INT;
    *count = 0;
    for (nv_u64 at_us = last_sample_us(); *count < room && at_us > 0 && at_us + offset_us > seen_us;
         at_us -= SAMPLE_US)
        samples[(*count)++] =
            (struct nv_sample){at_us + offset_us, {percent_at(at_us, percent, burst_ms)}};
    return *count > 0 ? NV_SUCCESS : NV_NOT_FOUND;
}

int nvmlDeviceGetViolationStatus(nv_device device, uint32_t policy, struct nv_violation *times)
{
    return card_wide(device, policy == NV_POLICY_THERMAL ? "too_hot_ns" : "power_capped_ns",
                     &times->violation_ns);
}

/* "processes" is a list of PID:BYTES, or under MIG of PID:BYTES:SLICE. */
static int list_processes(nv_device device, uint32_t *count, struct nv_process_v1 *older,
                          struct nv_process_v2 *newer)
{
    char list[VALUE_SIZE] = "";
    int status = card_text(device, "processes", list);
    if (status != NV_SUCCESS && status != NV_NOT_SUPPORTED)
        return status;
    if (device->slice < 0 && is_split(device))
        return NO_PERMISSION;
    uint32_t room = *count;
    *count = 0;
    for (char *rest = list; status == NV_SUCCESS && rest != NULL;) {
        char *at = strsep(&rest, ",");
        uint32_t pid = (uint32_t)strtoul(at, &at, 10);
        nv_u64 bytes = strtoull(at + 1, &at, 10);
        if (device->slice >= 0 && device->slice != (*at == ':' ? strtol(at + 1, NULL, 10) : 0))
            continue;
        if (*count < room && older != NULL)
            older[*count] = (struct nv_process_v1){pid, bytes};
        else if (*count < room)
            newer[*count] = (struct nv_process_v2){pid, bytes, UINT32_MAX, UINT32_MAX};
        ++*count;
    }
    return *count > room ? NV_INSUFFICIENT_SIZE : NV_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses(nv_device device, uint32_t *count,
                                         struct nv_process_v1 *processes)
{
    return list_processes(device, count, processes, NULL);
}

#if DRIVER_GENERATION >= 2
int nvmlDeviceGetComputeRunningProcesses_v2(nv_device device, uint32_t *count,
                                            struct nv_process_v2 *processes)
{
    return list_processes(device, count, NULL, processes);
}

int nvmlDeviceGetMigMode(nv_device device, uint32_t *mode, uint32_t *pending_mode)
{
    uint32_t slices = 0;
    int status = card_number(device, "mig", &slices);
    *mode = *pending_mode = slices > 0 ? NV_MIG_ENABLED : 0;
    return status;
}

int nvmlDeviceGetMaxMigDeviceCount(nv_device device, uint32_t *count)
{
    *count = is_split(device) ? MAX_SLICES : 0;
    return NV_SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(nv_device device, uint32_t index, nv_device *slice)
{
    uint32_t slices = 0;
    if (card_number(device, "mig", &slices) != NV_SUCCESS || index >= slices)
        return NV_NOT_FOUND;
    *slice = &handles[device->index][index];
    **slice = (struct nv_card){device->index, (int)index};
    return NV_SUCCESS;
}
#endif

#if DRIVER_GENERATION < 3
int nvmlDeviceGetTemperature(nv_device device, uint32_t sensor, uint32_t *celsius)
{
    return sensor == NV_TEMPERATURE_GPU ? card_number(device, "celsius", celsius)
                                        : NV_NOT_SUPPORTED;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(nv_device device, nv_u64 *reasons)
{
    return card_wide(device, "reasons", reasons);
}
#else
int nvmlDeviceGetTemperatureV(nv_device device, struct nv_temperature *temperature)
{
    if (temperature->version != NV_VERSIONED(struct nv_temperature, 1))
        return VERSION_MISMATCH;
    return card_number(device, "celsius", (uint32_t *)&temperature->celsius);
}

int nvmlDeviceGetCurrentClocksEventReasons(nv_device device, nv_u64 *reasons)
{
    return card_wide(device, "reasons", reasons);
}

int nvmlDeviceGetComputeRunningProcesses_v3(nv_device device, uint32_t *count,
                                            struct nv_process_v2 *processes)
{
    return list_processes(device, count, NULL, processes);
}

int nvmlDeviceGetMemoryInfo_v2(nv_device device, struct nv_memory_v2 *memory)
{
    if (memory->version != NV_VERSIONED(struct nv_memory_v2, 2))
        return VERSION_MISMATCH;
    card_wide(device, "memory_reserved", &memory->reserved);
    card_wide(device, "memory_used", &memory->used);
    return card_wide(device, "memory_total", &memory->total);
}
#endif
