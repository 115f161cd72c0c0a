/* Cray's pm_counters: "energy" and "power" for the node, and PART_energy and PART_power. */
#include "common/scan.h"
#include "sensors/helper/sysfs.h"

#include <stdio.h>

enum { MICRO = 1000000 };

static struct counter {
    struct meter_reading reading;
    struct attribute energy;
    struct attribute power;
} counters[MAX_METERS];
static size_t counter_count;

static void add_counter(const char *energy_path)
{
    const char *file = strrchr(energy_path, '/') + 1;
    int prefix = (int)(strlen(file) - strlen("energy"));
    if (prefix > 0 && !scan_ends_with(file, "_energy"))
        return;
    char folder[PATH_MAX];
    char power_file[NAME_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s", (int)(file - 1 - energy_path), energy_path);
    snprintf(power_file, sizeof power_file, "%.*spower", prefix, file);

    struct counter *counter = &counters[counter_count++];
    counter->reading = (struct meter_reading){"cray:node", prefix == 0, .range_uj = NO_READING};
    if (prefix > 0)
        snprintf(counter->reading.name, SENSOR_NAME_SIZE, "cray:%.*s", prefix - 1, file);
    protocol_make_name(counter->reading.name);
    attribute_open(&counter->energy, folder, file);
    attribute_open(&counter->power, folder, power_file);
}

static enum outcome open_counters(const struct helper_settings *settings)
{
    glob_t found = sysfs_find(settings->root, "/sys/cray/pm_counters/*energy");
    for (size_t i = 0; i < found.gl_pathc && counter_count < MAX_METERS; i++)
        add_counter(found.gl_pathv[i]);
    globfree(&found);
    return counter_count > 0 ? OUTCOME_DONE : OUTCOME_ABSENT;
}

static enum outcome sample_counters(struct text *rows, int64_t now_ns)
{
    (void)now_ns;
    size_t read = 0;
    for (size_t i = 0; i < counter_count; i++) {
        struct meter_reading *reading = &counters[i].reading;
        reading->energy_uj = attribute_read(&counters[i].energy, MICRO);
        reading->power_uw = attribute_read(&counters[i].power, MICRO);
        read += reading->energy_uj >= 0 || reading->power_uw >= 0 ? 1 : 0;
        protocol_append_meter(rows, reading);
    }
    return read > 0 ? OUTCOME_DONE : source_missed("cannot read Cray's pm_counters");
}

const struct source cray_source = {.open = open_counters, .sample = sample_counters};
