#include "sensors/meter.h"

#include "common/clock.h"

/* No RAPL zone draws 10 kW. */
#define MAX_WRAPPING_POWER_UW 1e10

static int64_t rounded(double figure)
{
    return figure < (double)(INT64_MAX / 2) ? (int64_t)(figure + 0.5) : NO_READING;
}

static double seconds(int64_t length_ns)
{
    return (double)length_ns / (double)SECOND;
}

int64_t meter_rise(int64_t before, int64_t after)
{
    return before >= 0 && after >= before ? after - before : NO_READING;
}

/* A reset, as after a suspend, is also a fall. It shows by the power that a wrap would imply. */
static int64_t rise_over_wrap(int64_t before_uj, const struct meter_reading *after,
                              int64_t elapsed_ns)
{
    if (after->energy_uj < 0 || before_uj < 0 || before_uj > after->range_uj)
        return NO_READING;
    int64_t rise_uj = after->range_uj - before_uj + after->energy_uj;
    return (double)rise_uj <= MAX_WRAPPING_POWER_UW * seconds(elapsed_ns + SECOND) ? rise_uj
                                                                                   : NO_READING;
}

int64_t meter_energy_uj(const struct meter_reading *before, const struct meter_reading *after,
                        int64_t elapsed_ns)
{
    int64_t energy_uj = meter_rise(before->energy_uj, after->energy_uj);
    if (energy_uj < 0)
        energy_uj = rise_over_wrap(before->energy_uj, after, elapsed_ns);
    if (energy_uj < 0 && before->power_uw >= 0 && after->power_uw >= 0)
        energy_uj = rounded((double)(before->power_uw + after->power_uw) / 2 * seconds(elapsed_ns));
    return energy_uj;
}

int64_t meter_mean_power_uw(int64_t energy_uj, int64_t elapsed_ns)
{
    return energy_uj >= 0 && elapsed_ns > 0 ? rounded((double)energy_uj / seconds(elapsed_ns))
                                            : NO_READING;
}

void meter_add(int64_t *total, int64_t amount)
{
    if (amount > 0 && __builtin_add_overflow(*total, amount, total))
        *total = INT64_MAX;
}

void meter_add_part(int64_t *sum, int64_t part)
{
    if (*sum < 0 || part < 0)
        *sum = NO_READING;
    else
        meter_add(sum, part);
}
