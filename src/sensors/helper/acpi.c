/* The firmware's power meter, through hwmon. */
#include "common/alloc.h"
#include "sensors/helper/sysfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ACPI's "unknown" is 32 ones, in milliwatts. */
#define UNKNOWN_UW (INT64_C(0xffffffff) * 1000)

static struct attribute meters[MAX_METERS];
static size_t meter_count;

static bool add_meter(const char *folder)
{
    char name[32];
    sysfs_read_line(folder, "name", name, sizeof name);
    if (strcmp(name, "power_meter") != 0 ||
        attribute_open(&meters[meter_count], folder, "power1_average") < 0)
        return false;
    meter_count++;
    return true;
}

/* Older kernels keep the files on the ACPI device. */
static enum outcome open_meters(const struct helper_settings *settings)
{
    glob_t found = sysfs_find(settings->root, "/sys/class/hwmon/hwmon*");
    for (size_t i = 0; i < found.gl_pathc && meter_count < MAX_METERS; i++) {
        char *device = alloc_format("%s/device", found.gl_pathv[i]);
        if (!add_meter(found.gl_pathv[i]))
            add_meter(device);
        free(device);
    }
    globfree(&found);
    return meter_count > 0 ? OUTCOME_DONE : OUTCOME_ABSENT;
}

/* Several meters measure parts, which may overlap, so only a lone one stands for the node. */
static enum outcome sample_meters(struct text *rows, int64_t now_ns)
{
    (void)now_ns;
    size_t read = 0;
    for (size_t i = 0; i < meter_count; i++) {
        int64_t power_uw = attribute_read(&meters[i], 1);
        read += power_uw >= 0 ? 1 : 0;
        struct meter_reading reading = {
            .in_total = meter_count == 1,
            .power_uw = power_uw > 0 && power_uw < UNKNOWN_UW ? power_uw : NO_READING,
            .energy_uj = NO_READING,
            .range_uj = NO_READING};
        snprintf(reading.name, sizeof reading.name, "acpi:meter%zu", i);
        protocol_append_meter(rows, &reading);
    }
    return read > 0 ? OUTCOME_DONE : source_missed("cannot read the ACPI meter's power1_average");
}

const struct source acpi_source = {.open = open_meters, .sample = sample_meters};
