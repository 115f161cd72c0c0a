/* How long a GPU has been busy and throttled, as counters. All zeros is a clock's start. */
#include "agent/sensors/helper/nvml_api.h"
#include "agent/sensors/helper/source.h"
#include "agent/sensors/protocol.h"
#include "agent/sensors/sensors.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct busy_clock {
    int64_t total_ns;
    int64_t counted_until_ns; /* monotonic */
    nv_u64 newest_sample_us;  /* on the driver's clock; 0 while its samples are not in use */
};

struct throttle_clock {
    int64_t total_ns;
    int64_t read_ns;
    int64_t too_hot_ns; /* the driver's counter */
};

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
    /*
     * The wall clock, which stamps them, has been set, or some were lost. Their mean still holds.
     */
    if (covered_ns > 0 && llabs(covered_ns - uncounted_ns) > MAX_SAMPLE_NS)
        busy_ns = (int64_t)((double)busy_ns / (double)covered_ns * (double)uncounted_ns);
    clock->total_ns += busy_ns;
    return clock->newest_sample_us != seen_us ? NV_SUCCESS : NV_NOT_FOUND;
}

/* Both return NO_READING if the card cannot say. */
/*
 * The present utilisation covers only the driver's last period, so a load that beats with our
 * interval would mislead it. It serves only while the driver's own samples do not come.
 */
static int64_t nvml_busy_ns(struct busy_clock *clock, nv_device device, int64_t now_ns)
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

static int64_t read_too_hot_ns(nv_device device)
{
    struct nv_violation times = {0};
    int status = NV_CALL(nvmlDeviceGetViolationStatus, device, NV_POLICY_THERMAL, &times);
    return status == NV_SUCCESS && times.violation_ns <= INT64_MAX ? (int64_t)times.violation_ns
                                                                   : NO_READING;
}

/* A cause with no counter is sampled. The power cap is left out: a busy GPU is meant to reach it.
 */
static int64_t nvml_throttled_ns(struct throttle_clock *clock, nv_device device, int64_t now_ns)
{
    nv_u64 reasons = 0;
    bool known = NV_CALL(nvmlDeviceGetCurrentClocksEventReasons, device, &reasons) == NV_SUCCESS ||
                 NV_CALL(nvmlDeviceGetCurrentClocksThrottleReasons, device, &reasons) == NV_SUCCESS;
    int64_t too_hot_ns = read_too_hot_ns(device);
    int64_t rise_ns = meter_rise(clock->too_hot_ns, too_hot_ns);
    nv_u64 sampled = NV_REASON_HARDWARE | NV_REASON_HARDWARE_THERMAL | NV_REASON_POWER_BRAKE |
                     (rise_ns < 0 ? NV_REASON_THERMAL : 0);
    if (clock->read_ns > 0)
        meter_add(&clock->total_ns,
                  (reasons & sampled) != 0 ? now_ns - clock->read_ns : MAX(rise_ns, 0));
    clock->too_hot_ns = too_hot_ns;
    clock->read_ns = now_ns;
    return known || too_hot_ns >= 0 ? clock->total_ns : NO_READING;
}

static void add_process(struct gpu *gpu, size_t limit, uint32_t pid, nv_u64 memory_bytes)
{
    /* All ones is NVML's "not available". */
    int64_t bytes = memory_bytes <= INT64_MAX ? (int64_t)memory_bytes : NO_READING;
    for (size_t i = 0; i < gpu->process_count; i++) {
        struct gpu_process *known = &gpu->processes[i];
        if (known->pid == (int32_t)pid) {
            meter_add_part(&known->memory_bytes, bytes);
            return;
        }
    }
    if (pid == 0 || pid > INT32_MAX || gpu->process_count == limit)
        return;
    gpu->processes = alloc_resized(gpu->processes, gpu->process_count + 1, sizeof *gpu->processes);
    gpu->processes[gpu->process_count++] = (struct gpu_process){(int32_t)pid, bytes};
}

/* The record grew with _v2, so it must match the call that fills it in. */
static void add_processes(nv_device device, struct gpu *gpu, size_t limit)
{
    static union {
        struct nv_process_v1 v1[MAX_GPU_PROCESSES];
        struct nv_process_v2 v2[MAX_GPU_PROCESSES];
    } records;
    uint32_t count = MAX_GPU_PROCESSES;
    int status = 0;
    bool is_old = false;
    if (nv.nvmlDeviceGetComputeRunningProcesses_v3 != NULL) {
        status = nv.nvmlDeviceGetComputeRunningProcesses_v3(device, &count, records.v2);
    } else if (nv.nvmlDeviceGetComputeRunningProcesses_v2 != NULL) {
        status = nv.nvmlDeviceGetComputeRunningProcesses_v2(device, &count, records.v2);
    } else {
        status = NV_CALL(nvmlDeviceGetComputeRunningProcesses, device, &count, records.v1);
        is_old = true;
    }
    for (size_t i = 0; status == NV_SUCCESS && i < count && i < MAX_GPU_PROCESSES; i++) {
        if (is_old)
            add_process(gpu, limit, records.v1[i].pid, records.v1[i].memory_bytes);
        else
            add_process(gpu, limit, records.v2[i].pid, records.v2[i].memory_bytes);
    }
}

/* Who is using a GPU. */
/* Fills in mig_slices and the processes, each pid once. */
static void nvml_list_processes(nv_device device, struct gpu *gpu, size_t limit)
{
    uint32_t mode = 0;
    uint32_t pending_mode = 0;
    gpu->process_count = 0;
    int status = NV_CALL(nvmlDeviceGetMigMode, device, &mode, &pending_mode);
    if (status == NV_NOT_SUPPORTED || (status == NV_SUCCESS && mode != NV_MIG_ENABLED))
        gpu->mig_slices = 0;
    if (mode != NV_MIG_ENABLED) {
        add_processes(device, gpu, limit);
        return;
    }
    /* Under MIG, the whole card answers only a privileged caller. */
    uint32_t max_slices = 0;
    uint32_t slices = 0;
    NV_CALL(nvmlDeviceGetMaxMigDeviceCount, device, &max_slices);
    for (uint32_t i = 0; i < max_slices; i++) {
        nv_device slice = NULL;
        if (NV_CALL(nvmlDeviceGetMigDeviceHandleByIndex, device, i, &slice) != NV_SUCCESS)
            continue;
        slices++;
        add_processes(slice, gpu, limit);
    }
    gpu->mig_slices = slices > 0 ? slices : 1;
}

/* NVIDIA's GPUs, through the library that comes with their driver. Nothing is ever set. */

struct nv_library nv;

static struct card {
    nv_device device;
    struct gpu gpu;
    struct busy_clock busy;
    struct throttle_clock throttle;
} cards[MAX_GPUS];
static size_t card_count;

/* A cluster's nodes often share one image, so the library alone does not mean a GPU. */
static bool has_nvidia_card(void)
{
    glob_t found = file_find("", "/sys/bus/pci/devices/*");
    bool has = false;
    for (size_t i = 0; i < found.gl_pathc && !has; i++) {
        char vendor[16];
        char class[16];
        sysfs_read_line(found.gl_pathv[i], "vendor", vendor, sizeof vendor);
        sysfs_read_line(found.gl_pathv[i], "class", class, strlen("0x03") + 1);
        has = strcmp(vendor, "0x10de") == 0 && strcmp(class, "0x03") == 0;
    }
    globfree(&found);
    return has;
}

static void find_calls(void *library)
{
#define FIND_CALL(name, ...) *(void **)&nv.name = dlsym(library, #name);
    NV_CALLS(FIND_CALL)
    FIND_CALL(nvmlErrorString, int)
}

#define CONTROL_DEVICE "/dev/nvidiactl"

/* NVML may also take a device that it cannot open for a driver that is not loaded. */
static enum outcome nvml_failed(const struct helper_settings *settings, const char *what,
                                int status)
{
    char *device = alloc_format("%s" CONTROL_DEVICE, settings->root);
    bool is_denied = status == NV_NO_PERMISSION ||
                     (faccessat(AT_FDCWD, device, R_OK | W_OK, AT_EACCESS) != 0 && errno == EACCES);
    free(device);
    if (is_denied)
        return source_cannot_open("the GPUs' devices", EACCES);
    return source_failed("NVML %s: %s", what,
                         nv.nvmlErrorString != NULL ? nv.nvmlErrorString(status) : "no reason");
}

static int add_card(uint32_t index)
{
    struct card *card = &cards[card_count];
    struct gpu *gpu = &card->gpu;
    int status = NV_CALL(nvmlDeviceGetHandleByIndex_v2, index, &card->device);
    if (status == NV_SUCCESS)
        status = NV_CALL(nvmlDeviceGetUUID, card->device, gpu->uuid, sizeof gpu->uuid - 1);
    if (status != NV_SUCCESS)
        return status;
    protocol_make_name(gpu->uuid);
    char model[NV_TEXT_SIZE] = "";
    NV_CALL(nvmlDeviceGetName, card->device, model, sizeof model);
    snprintf(gpu->model, sizeof gpu->model, "%.*s", (int)sizeof gpu->model - 1, model);
    uint32_t minor = 0;
    bool has_minor = NV_CALL(nvmlDeviceGetMinorNumber, card->device, &minor) == NV_SUCCESS;
    gpu->minor = has_minor ? (int32_t)minor : -1;
    gpu->index = (int32_t)index;
    card_count++;
    return NV_SUCCESS;
}

/* As root, because the first user after a boot must make the device files. */
static enum outcome open_cards(const struct helper_settings *settings)
{
    bool named = settings->nvml_library[0] != '\0';
    if (!named && (settings->root[0] != '\0' || !has_nvidia_card()))
        return OUTCOME_ABSENT;
    void *library = dlopen(named ? settings->nvml_library : "libnvidia-ml.so.1", RTLD_NOW);
    if (library == NULL)
        return named ? source_failed("cannot load NVML: %s", dlerror()) : OUTCOME_ABSENT;
    find_calls(library);
    if (nv.nvmlInit_v2 == NULL)
        return source_failed("nvml_library is not NVIDIA's management library");
    uint32_t count = 0;
    int status = nv.nvmlInit_v2();
    if (status == NV_SUCCESS)
        status = NV_CALL(nvmlDeviceGetCount_v2, &count);
    if (status != NV_SUCCESS)
        return nvml_failed(settings, "does not start", status);
    for (uint32_t i = 0; i < count && card_count < MAX_GPUS; i++)
        status = add_card(i);
    if (card_count == 0)
        return count > 0 ? nvml_failed(settings, "reaches no GPU", status) : OUTCOME_ABSENT;
    struct stat control;
    if (settings->root[0] == '\0' && stat(CONTROL_DEVICE, &control) == 0)
        source_keep_group(control.st_gid);
    return OUTCOME_DONE;
}

static int64_t figure(int status, const uint32_t *value, int64_t scale)
{
    return status == NV_SUCCESS ? *value * scale : NO_READING;
}

static int64_t wide_figure(int status, const nv_u64 *value, int64_t scale)
{
    return status == NV_SUCCESS && *value <= (nv_u64)(INT64_MAX / scale) ? (int64_t)*value * scale
                                                                         : NO_READING;
}

/* The older call counts what the driver reserves as used. */
static void read_memory(nv_device device, struct gpu *gpu)
{
    struct nv_memory_v2 memory = {.version = NV_VERSIONED(struct nv_memory_v2, 2)};
    int status = NV_CALL(nvmlDeviceGetMemoryInfo_v2, device, &memory);
    if (status != NV_SUCCESS) {
        struct nv_memory older = {0};
        status = NV_CALL(nvmlDeviceGetMemoryInfo, device, &older);
        memory.total = older.total;
        memory.used = older.used;
    }
    gpu->memory_total_bytes = wide_figure(status, &memory.total, 1);
    gpu->memory_used_bytes = wide_figure(status, &memory.used, 1);
}

static int64_t read_temperature(nv_device device)
{
    struct nv_temperature newer = {NV_VERSIONED(struct nv_temperature, 1), NV_TEMPERATURE_GPU};
    if (NV_CALL(nvmlDeviceGetTemperatureV, device, &newer) == NV_SUCCESS)
        return newer.celsius;
    uint32_t celsius = 0;
    return figure(NV_CALL(nvmlDeviceGetTemperature, device, NV_TEMPERATURE_GPU, &celsius), &celsius,
                  1);
}

static int64_t read_clock(nv_device device, uint32_t clock)
{
    uint32_t mhz = 0;
    return figure(NV_CALL(nvmlDeviceGetClockInfo, device, clock, &mhz), &mhz, 1);
}

static int64_t read_errors(nv_device device, uint32_t kind)
{
    nv_u64 count = 0;
    return wide_figure(NV_CALL(nvmlDeviceGetTotalEccErrors, device, kind, NV_ECC_VOLATILE, &count),
                       &count, 1);
}

static void read_card(struct card *card, int64_t now_ns, size_t process_limit)
{
    struct gpu *gpu = &card->gpu;
    nv_device device = card->device;
    uint32_t power_mw = 0;
    nv_u64 energy_mj = 0;
    gpu->energy_uj = wide_figure(NV_CALL(nvmlDeviceGetTotalEnergyConsumption, device, &energy_mj),
                                 &energy_mj, 1000);
    gpu->power_uw = figure(NV_CALL(nvmlDeviceGetPowerUsage, device, &power_mw), &power_mw, 1000);
    nvml_list_processes(device, gpu, process_limit);
    gpu->busy_ns = gpu->mig_slices == 0 ? nvml_busy_ns(&card->busy, device, now_ns) : NO_READING;
    gpu->throttled_ns = nvml_throttled_ns(&card->throttle, device, now_ns);
    gpu->ecc_corrected = read_errors(device, NV_ECC_CORRECTED);
    gpu->ecc_uncorrected = read_errors(device, NV_ECC_UNCORRECTED);
    gpu->sm_clock_mhz = read_clock(device, NV_CLOCK_SM);
    gpu->memory_clock_mhz = read_clock(device, NV_CLOCK_MEMORY);
    gpu->temperature_celsius = read_temperature(device);
    read_memory(device, gpu);
}

/* A card that has fallen off the bus costs only its own figures. */
static enum outcome sample_cards(struct text *rows, int64_t now_ns)
{
    size_t answered = 0;
    for (size_t i = 0; i < card_count; i++) {
        const struct gpu *gpu = &cards[i].gpu;
        read_card(&cards[i], now_ns, MAX_GPU_PROCESSES / card_count);
        protocol_append_gpu(rows, gpu);
        answered += protocol_gpu_has_readings(gpu) ? 1 : 0;
    }
    return answered > 0 ? OUTCOME_DONE : source_missed("no GPU answers NVML");
}

const struct source nvml_source = {.open = open_cards, .sample = sample_cards};
