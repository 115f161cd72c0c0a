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

struct power_account;

/* One account for each of the readings' sensors. All zeros is empty. */
struct power_accounts {
    struct power_account *items;
    char sdr_total[SENSOR_NAME_SIZE];
};

/* `sensor` is as the BMC spells it, or an instance's name. */
void power_name_sdr_total(struct power_accounts *accounts, const char *sensor);

/* `elapsed_ns` is the time since the source's previous sample, or 0 if that was not measured. */
struct source_total power_take(struct power_accounts *accounts, struct readings *readings,
                               const struct message *sample, int64_t elapsed_ns);
void power_blank(struct power_accounts *accounts, struct readings *readings,
                 enum power_source source);
void power_free(struct power_accounts *accounts, struct readings *readings);

#endif
