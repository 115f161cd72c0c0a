#include "jobs/model/waste.h"

#include "jobs/model/json.h"

const struct waste_info wastes[WASTE_COUNT] = {
    [WASTE_CPU] = {"cpu_wasted_hours", "CPU-H-WASTED", "wasted", "CPU-hours", FIELD_CPU_WASTED,
                   (double)HOUR},
    [WASTE_MEMORY] = {"memory_wasted_gib_hours", "GIB-H-WASTED", "wasted-memory",
                      "GiB-hours of memory", FIELD_MEMORY_WASTED, 0x1p30 * 3600},
    [WASTE_GPU] = {"gpu_wasted_hours", "GPU-H-WASTED", "wasted-gpu", "GPU-hours", FIELD_GPU_WASTED,
                   (double)HOUR},
};

double waste_hours(const struct sum *sum, enum waste waste)
{
    return sum_real(sum, wastes[waste].figure) / wastes[waste].per_hour;
}

void waste_set_members(json_t *object, const struct sum *sum)
{
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
        object_set_real(object, wastes[waste].name, waste_hours(sum, waste));
}

enum waste waste_first_threshold(const struct waste_thresholds *thresholds)
{
    enum waste waste = 0;
    while (waste < WASTE_COUNT && !thresholds->is_set[waste])
        waste++;
    return waste;
}

bool waste_passes(const struct waste_thresholds *thresholds, const struct sum *sum)
{
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        if (thresholds->is_set[waste] && waste_hours(sum, waste) >= thresholds->hours[waste])
            return true;
    }
    return waste_first_threshold(thresholds) == WASTE_COUNT;
}
