#include "tracker/division.h"

#include "common/clock.h"

#include <sys/param.h>

/* An idle node draws about a third of what a busy one does. */
enum { BUSY_WEIGHT = 2 };

/* A BMC can trail the GPUs by a minute. One that never catches up does not see all that they use.
 */
#define ADVANCE_PATIENCE_NS (2 * MINUTE)

int64_t span_overlap(struct span left, struct span right)
{
    int64_t from_ns = MAX(left.from_ns, right.from_ns);
    int64_t until_ns = MIN(left.until_ns, right.until_ns);
    return until_ns > from_ns ? until_ns - from_ns : 0;
}

uint64_t division_scale(uint64_t amount, double part, double whole)
{
    if (part <= 0)
        return 0;
    double scaled = (double)amount * (part / whole);
    return part >= whole || scaled >= (double)amount ? amount : (uint64_t)scaled;
}

static double held_ns(const struct stake *stake, struct span interval)
{
    return (double)stake->units * (double)span_overlap(stake->life, interval);
}

static double weight(const struct stake *stake, struct span interval)
{
    return span_overlap(stake->life, interval) > 0
               ? held_ns(stake, interval) + BUSY_WEIGHT * (double)stake->busy_ns
               : 0;
}

static bool has_company(const struct stake *stake, struct span interval, const struct stake *stakes,
                        size_t count)
{
    struct span present = {MAX(stake->life.from_ns, interval.from_ns),
                           MIN(stake->life.until_ns, interval.until_ns)};
    for (size_t i = 0; i < count; i++) {
        if (&stakes[i] != stake && span_overlap(stakes[i].life, present) > 0)
            return true;
    }
    return false;
}

uint64_t division_apportion(uint64_t energy_uj, struct span interval, uint32_t units,
                            struct stake *stakes, size_t count)
{
    double free_ns = (double)units * (double)span_overlap(interval, interval);
    double weights = 0;
    for (size_t i = 0; i < count; i++) {
        free_ns -= held_ns(&stakes[i], interval);
        weights += weight(&stakes[i], interval);
    }
    weights += MAX(free_ns, 0);

    uint64_t rest_uj = energy_uj;
    for (struct stake *stake = stakes; stake < stakes + count; stake++) {
        uint64_t share_uj = division_scale(energy_uj, weight(stake, interval), weights);
        stake->share_uj = MIN(share_uj, rest_uj);
        rest_uj -= stake->share_uj;
        if (!stake->is_estimate && span_overlap(stake->life, interval) > 0)
            stake->is_estimate =
                stake->units < units || has_company(stake, interval, stakes, count);
    }
    return rest_uj;
}

uint64_t division_deduct(struct advance *advance, uint64_t energy_uj, int64_t measured_ns,
                         int64_t elapsed_ns)
{
    /* Jitter in the clocks is no gap. */
    bool has_gap = measured_ns < elapsed_ns - elapsed_ns / 16;
    uint64_t due_uj =
        advance->owed_uj +
        (has_gap ? division_scale(advance->fresh_uj, (double)measured_ns, (double)elapsed_ns)
                 : advance->fresh_uj);
    uint64_t paid_uj = MIN(due_uj, energy_uj);
    *advance = paid_uj < due_uj && advance->owed_for_ns < ADVANCE_PATIENCE_NS
                   ? (struct advance){0, due_uj - paid_uj, advance->owed_for_ns + elapsed_ns}
                   : (struct advance){0};
    return energy_uj - paid_uj;
}
