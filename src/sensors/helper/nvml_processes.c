#include "sensors/helper/nvml_processes.h"

#include "common/alloc.h"
#include "sensors/meter.h"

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

void nvml_list_processes(nv_device device, struct gpu *gpu, size_t limit)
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
