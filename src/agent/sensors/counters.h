/* The GPUs' counters. */
#ifndef AGENT_SENSORS_COUNTERS_H
#define AGENT_SENSORS_COUNTERS_H

#include "agent/sensors/protocol.h"

struct gpu_totals;

/* One set of counters for each of the readings' GPUs. All zeros is empty. */
struct gpu_totals_list {
    struct gpu_totals *items;
};

/* The power sensors' counters. */

/* What one sample says of the node as a whole. */
struct source_total {
    bool known;
    int64_t power_uw;
    int64_t energy_uj; /* since the source's previous sample */
};

struct meter_total;

/* One set of counters for each of the readings' sensors. All zeros is empty. */
struct meter_total_list {
    struct meter_total *items;
};

/* Turns the helper's messages into readings, and chooses the node's source. Does no I/O. */

struct source_counters {
    int64_t run;
    int64_t sampled_ns;
    struct source_total total;
};

struct sensor_counters {
    const struct power_config *config;
    const struct helper_settings *settings;
    struct readings readings;
    struct meter_total_list power;
    struct gpu_totals_list gpus;
    struct source_counters sources[POWER_SOURCE_COUNT];
    int64_t started_ns;

    enum power_source node_source; /* POWER_SOURCE_COUNT for none */
    int64_t node_energy_uj;
    int64_t node_counted_until_ns;
    bool node_grew; /* since the last sensor_counters_end_batch */
};

void sensor_counters_init(struct sensor_counters *counters, const struct power_config *config,
                          const struct helper_settings *settings, int64_t now_ns);
void sensor_counters_free(struct sensor_counters *counters);

void sensor_counters_add_message(struct sensor_counters *counters, const struct message *message);
void sensor_counters_fail(struct sensor_counters *counters, enum power_source source,
                          const char *problem);

/*
 * Ends a batch of messages: gives up on late sources, and updates the node. True if that did any.
 */
bool sensor_counters_end_batch(struct sensor_counters *counters, int64_t now_ns);
/* When sensor_counters_end_batch next has work, if no message comes. INT64_MAX for never. */
int64_t sensor_counters_next_due(const struct sensor_counters *counters);

/* Starting the helper. */

void sensors_helper_settings(const struct config *config, uid_t uid, gid_t gid,
                             struct helper_settings *settings);

#endif
