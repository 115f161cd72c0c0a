#include "agent/energy/energy.h"
#include "common/clock.h"

#include <sys/param.h>

/* An idle node draws about a third of what a busy one does. */
enum { BUSY_WEIGHT = 2 };

/*
 * A BMC can trail the GPUs by a minute. One that never catches up does not see all that they use.
 */
#define DEDUCTION_TIMEOUT_NS (2 * MINUTE)

uint64_t division_scale(uint64_t amount, double part, double whole)
{
    if (part <= 0)
        return 0;
    double scaled = (double)amount * (part / whole);
    return part >= whole || scaled >= (double)amount ? amount : (uint64_t)scaled;
}

static double held_ns(const struct energy_share *share, struct span interval)
{
    return (double)share->slots * (double)span_overlap(share->life, interval);
}

static double weight(const struct energy_share *share, struct span interval)
{
    return span_overlap(share->life, interval) > 0
               ? held_ns(share, interval) + BUSY_WEIGHT * (double)share->busy_ns
               : 0;
}

static bool overlaps_another(const struct energy_share *share, struct span interval,
                             const struct energy_share *shares, size_t count)
{
    struct span present = {MAX(share->life.from_ns, interval.from_ns),
                           MIN(share->life.until_ns, interval.until_ns)};
    for (size_t i = 0; i < count; i++) {
        if (&shares[i] != share && span_overlap(shares[i].life, present) > 0)
            return true;
    }
    return false;
}

uint64_t division_apportion(uint64_t energy_uj, struct span interval, uint32_t slots,
                            struct energy_share *shares, size_t count)
{
    double free_ns = (double)slots * (double)span_overlap(interval, interval);
    double weights = 0;
    for (size_t i = 0; i < count; i++) {
        free_ns -= held_ns(&shares[i], interval);
        weights += weight(&shares[i], interval);
    }
    weights += MAX(free_ns, 0);

    uint64_t rest_uj = energy_uj;
    for (struct energy_share *share = shares; share < shares + count; share++) {
        uint64_t share_uj = division_scale(energy_uj, weight(share, interval), weights);
        share->share_uj = MIN(share_uj, rest_uj);
        rest_uj -= share->share_uj;
        if (!share->is_estimate && span_overlap(share->life, interval) > 0)
            share->is_estimate =
                share->slots < slots || overlaps_another(share, interval, shares, count);
    }
    return rest_uj;
}

uint64_t division_deduct(struct gpu_deduction *gpu_deduction, uint64_t energy_uj,
                         int64_t measured_ns, int64_t elapsed_ns)
{
    /* Jitter in the clocks is no gap. */
    bool has_gap = measured_ns < elapsed_ns - elapsed_ns / 16;
    uint64_t due_uj =
        gpu_deduction->carried_uj +
        (has_gap ? division_scale(gpu_deduction->fresh_uj, (double)measured_ns, (double)elapsed_ns)
                 : gpu_deduction->fresh_uj);
    uint64_t deducted_uj = MIN(due_uj, energy_uj);
    *gpu_deduction = deducted_uj < due_uj && gpu_deduction->carried_for_ns < DEDUCTION_TIMEOUT_NS
                         ? (struct gpu_deduction){0, due_uj - deducted_uj,
                                                  gpu_deduction->carried_for_ns + elapsed_ns}
                         : (struct gpu_deduction){0};
    return energy_uj - deducted_uj;
}
