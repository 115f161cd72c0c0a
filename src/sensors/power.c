#include "sensors/power.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "sensors/meter.h"

#include <stdio.h>
#include <stdlib.h>

struct meter_total {
    enum power_source source;
    struct meter_reading last;
    int64_t energy_uj;
};

static const struct meter_reading no_reading = {
    .power_uw = NO_READING, .energy_uj = NO_READING, .range_uj = NO_READING};

void set_sdr_total(struct meter_total_list *list, const char *sensor)
{
    scan_literal(&sensor, "ipmi:");
    snprintf(list->sdr_total, sizeof list->sdr_total, "ipmi:%s", sensor);
    protocol_make_name(list->sdr_total);
}

static void add_sensor(struct meter_total_list *list, struct readings *readings,
                       enum power_source source, const char *name)
{
    for (size_t i = 0; i < readings->sensor_count; i++) {
        if (strcmp(readings->sensors[i].name, name) == 0)
            return;
    }
    if (readings->sensor_count == (size_t)MAX_METERS * POWER_SOURCE_COUNT)
        return;
    size_t last = readings->sensor_count++;
    readings->sensors = alloc_resized(readings->sensors, last + 1, sizeof *readings->sensors);
    list->items = alloc_resized(list->items, last + 1, sizeof *list->items);
    snprintf(readings->sensors[last].name, SENSOR_NAME_SIZE, "%s", name);
    list->items[last] = (struct meter_total){.source = source, .last = no_reading};
}

static const struct meter_reading *find_reading(const struct message *sample, const char *name)
{
    for (size_t i = 0; i < sample->meter_count; i++) {
        if (strcmp(sample->meters[i].name, name) == 0)
            return &sample->meters[i];
    }
    return &no_reading;
}

static struct source_total add_meter_reading(struct meter_total *total, struct power_sensor *sensor,
                                             const struct meter_reading *reading,
                                             int64_t elapsed_ns)
{
    struct source_total part = {.known = reading->power_uw >= 0 || reading->energy_uj >= 0,
                                .power_uw = reading->power_uw,
                                .energy_uj = NO_READING};
    if (elapsed_ns > 0)
        part.energy_uj = meter_energy_uj(&total->last, reading, elapsed_ns);
    if (part.power_uw < 0)
        part.power_uw = meter_mean_power_uw(part.energy_uj, elapsed_ns);
    meter_add(&total->energy_uj, part.energy_uj);
    total->last = *reading;
    sensor->power_uw = part.power_uw;
    sensor->energy_uj = part.known ? total->energy_uj : NO_READING;
    return part;
}

struct source_total add_meter_sample(struct meter_total_list *list, struct readings *readings,
                                     const struct message *sample, int64_t elapsed_ns)
{
    for (size_t i = 0; i < sample->meter_count; i++)
        add_sensor(list, readings, sample->source, sample->meters[i].name);

    struct source_total total = {.known = true};
    size_t parts = 0;
    for (size_t i = 0; i < readings->sensor_count; i++) {
        struct power_sensor *sensor = &readings->sensors[i];
        if (list->items[i].source != sample->source)
            continue;
        const struct meter_reading *reading = find_reading(sample, sensor->name);
        struct source_total part = add_meter_reading(&list->items[i], sensor, reading, elapsed_ns);
        if (!reading->in_total && strcmp(sensor->name, list->sdr_total) != 0)
            continue;
        parts++;
        total.known &= part.known;
        meter_add_part(&total.power_uw, part.power_uw);
        meter_add_part(&total.energy_uj, part.energy_uj);
    }
    /* No node runs on nothing: that is how some BMCs say that they cannot measure. */
    total.known &= parts > 0 && (sample->source != POWER_SDR || total.power_uw > 0);
    return total;
}

void clear_meter_readings(struct meter_total_list *list, struct readings *readings,
                          enum power_source source)
{
    add_meter_sample(list, readings, &(struct message){.source = source}, 0);
}

void free_meters(struct meter_total_list *list, struct readings *readings)
{
    free(list->items);
    free(readings->sensors);
}
