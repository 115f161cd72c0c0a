/* Who is using a GPU. */
#ifndef HELPER_NVML_PROCESSES_H
#define HELPER_NVML_PROCESSES_H

#include "sensors/helper/nvml_api.h"
#include "sensors/sensors.h"

/* Fills in mig_slices and the processes, each pid once. */
void nvml_list_processes(nv_device device, struct gpu *gpu, size_t limit);

#endif
