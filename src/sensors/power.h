/* The power sensors' counters. */
#ifndef SENSORS_POWER_H
#define SENSORS_POWER_H

#include "sensors/stream.h"

/* What one sample says of the node as a whole. */
struct source_total {
    bool known;
    int64_t power_uw;
    int64_t energy_uj; /* since the source's previous sample */
};

struct meter_total;

/* One account for each of the readings' sensors. All zeros is empty. */
struct meter_total_list {
    struct meter_total *items;
    char sdr_total[SENSOR_NAME_SIZE];
};

/* `sensor` is as the BMC spells it, or an instance's name. */
void set_sdr_total(struct meter_total_list *list, const char *sensor);

/* `elapsed_ns` is the time since the source's previous sample, or 0 if that was not measured. */
struct source_total add_meter_sample(struct meter_total_list *list, struct readings *readings,
                                     const struct message *sample, int64_t elapsed_ns);
void clear_meter_readings(struct meter_total_list *list, struct readings *readings,
                          enum power_source source);
void free_meters(struct meter_total_list *list, struct readings *readings);

#endif
