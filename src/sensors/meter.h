/* Arithmetic on two successive readings. Each result is NO_READING where it cannot be known. */
#ifndef SENSORS_METER_H
#define SENSORS_METER_H

#include "sensors/stream.h"

/* How far a counter that does not wrap has risen. One that fell was reset. */
int64_t meter_rise(int64_t before, int64_t after);

/* From the hardware's counter if possible, and otherwise from the power at both ends. */
int64_t meter_energy_uj(const struct meter_reading *before, const struct meter_reading *after,
                        int64_t elapsed_ns);

int64_t meter_mean_power_uw(int64_t energy_uj, int64_t elapsed_ns);

/* Adds what is known, and stops at the greatest value rather than overflow. */
void meter_add(int64_t *total, int64_t amount);
/* A sum that lacks a part becomes NO_READING. */
void meter_add_part(int64_t *sum, int64_t part);

#endif
