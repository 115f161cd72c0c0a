/* The processors' and memory's energy counters, through powercap. */
#include "common/scan.h"
#include "sensors/helper/sysfs.h"

#include <errno.h>
#include <stdio.h>

static struct zone {
    struct meter_reading reading;
    struct attribute energy;
} zones[MAX_METERS];
static size_t zone_count;

/* "dram" within "package-1" is "dram-1". Returns whether the zone is part of the total. */
static bool name_zone(const char *folder, char name[SENSOR_NAME_SIZE])
{
    char own[24];
    char parent[24] = "";
    sysfs_read_line(folder, "name", own, sizeof own);
    const char *numbers = strchr(strrchr(folder, '/'), ':');
    const char *last = strrchr(folder, ':');
    if (last != numbers) {
        char above[PATH_MAX];
        snprintf(above, sizeof above, "%.*s", (int)(last - folder), folder);
        sysfs_read_line(above, "name", parent, sizeof parent);
    }
    const char *socket = parent;
    scan_literal(&socket, "package-");
    snprintf(name, SENSOR_NAME_SIZE, "rapl:%s%s%s", own, socket[0] != '\0' ? "-" : "", socket);
    protocol_make_name(name);
    /* core and uncore lie within a package, and psys holds the packages. */
    return strncmp(own, "package-", strlen("package-")) == 0 || strcmp(own, "dram") == 0;
}

static bool is_known(const char *name)
{
    for (size_t i = 0; i < zone_count; i++) {
        if (strcmp(zones[i].reading.name, name) == 0)
            return true;
    }
    return false;
}

static int add_zone(const char *folder)
{
    struct zone zone = {.reading.power_uw = NO_READING};
    zone.reading.in_total = name_zone(folder, zone.reading.name);
    if (strcmp(zone.reading.name, "rapl:") == 0 || is_known(zone.reading.name))
        return 0;
    struct attribute range;
    attribute_open(&range, folder, "max_energy_range_uj");
    zone.reading.range_uj = attribute_read(&range, 1);
    attribute_close(&range);
    int status = attribute_open(&zone.energy, folder, "energy_uj");
    if (status == 0)
        zones[zone_count++] = zone;
    return status == -ENOENT ? 0 : status;
}

/* intel-rapl-mmio:N is a second way to the same package, and does not match. */
static enum outcome open_zones(const struct helper_settings *settings)
{
    glob_t found = sysfs_find(settings->root, "/sys/class/powercap/intel-rapl:*");
    int status = 0;
    for (size_t i = 0; i < found.gl_pathc && zone_count < MAX_METERS && status == 0; i++)
        status = add_zone(found.gl_pathv[i]);
    globfree(&found);
    if (status < 0)
        return source_failed("cannot open RAPL's energy_uj: %s", strerror(-status));
    return zone_count > 0 ? OUTCOME_DONE : OUTCOME_ABSENT;
}

/* A passing fault skips the whole sample, so that the next still has every zone's energy. */
static enum outcome sample_zones(struct text *rows, int64_t now_ns)
{
    static bool skipped_last;
    (void)now_ns;
    size_t read = 0;
    bool lost_one = false;
    for (size_t i = 0; i < zone_count; i++) {
        struct meter_reading *reading = &zones[i].reading;
        int64_t energy_uj = attribute_read(&zones[i].energy, 1);
        read += energy_uj >= 0 ? 1 : 0;
        lost_one |= energy_uj < 0 && reading->energy_uj >= 0;
        reading->energy_uj = energy_uj;
        protocol_append_meter(rows, reading);
    }
    skipped_last = lost_one && !skipped_last;
    return read == 0 || skipped_last ? source_missed("cannot read RAPL's energy_uj") : OUTCOME_DONE;
}

const struct source rapl_source = {.open = open_zones, .sample = sample_zones};
