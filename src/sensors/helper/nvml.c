/* NVIDIA's GPUs, through the library that comes with their driver. Nothing is ever set. */
#include "common/alloc.h"
#include "sensors/helper/nvml_processes.h"
#include "sensors/helper/nvml_times.h"
#include "sensors/helper/sysfs.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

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
    glob_t found = sysfs_find("", "/sys/bus/pci/devices/*");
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

static enum outcome nvml_failed(const char *what, int status)
{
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
        return nvml_failed("does not start", status);
    for (uint32_t i = 0; i < count && card_count < MAX_GPUS; i++)
        status = add_card(i);
    if (card_count == 0)
        return count > 0 ? nvml_failed("reaches no GPU", status) : OUTCOME_ABSENT;
    struct stat control;
    if (settings->root[0] == '\0' && stat("/dev/nvidiactl", &control) == 0)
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
