/* The meters that are files: ACPI, Cray and RAPL. */
#include "agent/sensors/helper/source.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void sysfs_read_line(const char *folder, const char *file, char *line, size_t size)
{
    char *path = alloc_format("%s/%s", folder, file);
    struct text content = {0};
    file_read(path, size, &content);
    snprintf(line, size, "%.*s", (int)strcspn(text_string(&content), "\n"), text_string(&content));
    text_free(&content);
    free(path);
}

/* A meter's file is opened once, since only root can open some of them. */
struct attribute {
    char *path; /* null if there is no such file */
    int fd;
};

static void attribute_close(struct attribute *attribute)
{
    if (attribute->path != NULL && attribute->fd >= 0)
        close(attribute->fd);
    free(attribute->path);
    attribute->path = NULL;
}

/* 0 or a negative errno. */
static int attribute_open(struct attribute *attribute, const char *folder, const char *file)
{
    *attribute = (struct attribute){.path = alloc_format("%s/%s", folder, file)};
    attribute->fd = open(attribute->path, O_RDONLY | O_CLOEXEC);
    int status = attribute->fd < 0 ? -errno : 0;
    if (status < 0)
        attribute_close(attribute);
    return status;
}

/* Outside sysfs, a file may be replaced by a new one. */
static void follow_replacement(struct attribute *attribute)
{
    struct stat status;
    if (fstat(attribute->fd, &status) == 0 && status.st_nlink > 0)
        return;
    if (attribute->fd >= 0)
        close(attribute->fd);
    attribute->fd = open(attribute->path, O_RDONLY | O_CLOEXEC);
}

/* The number that the file starts with, times `scale`, or NO_READING. */
static int64_t attribute_read(struct attribute *attribute, int64_t scale)
{
    if (attribute->path == NULL)
        return NO_READING;
    follow_replacement(attribute);
    char content[96] = "";
    const char *at = content;
    uint64_t number = 0;
    if (pread(attribute->fd, content, sizeof content - 1, 0) <= 0 || !scan_number(&at, &number) ||
        strchr(" \n", *at) == NULL || number > (uint64_t)(INT64_MAX / scale))
        return NO_READING;
    return (int64_t)number * scale;
}

static int64_t read_number(const char *folder, const char *file, int64_t scale)
{
    struct attribute attribute;
    attribute_open(&attribute, folder, file);
    int64_t number = attribute_read(&attribute, scale);
    attribute_close(&attribute);
    return number;
}

/* The firmware's power meter, through hwmon. */

/* ACPI's "unknown" is 32 ones, in milliwatts. */
#define UNKNOWN_UW (INT64_C(0xffffffff) * 1000)

/* A mean over longer than this would put one job's energy into the time of the next. */
#define MAX_AVERAGE_NS (10 * SECOND)

static struct attribute meters[MAX_METERS];
static size_t meter_count;
static bool is_long_average;

static bool add_meter(const char *folder)
{
    char name[32];
    sysfs_read_line(folder, "name", name, sizeof name);
    if (strcmp(name, "power_meter") != 0 ||
        attribute_open(&meters[meter_count], folder, "power1_average") < 0)
        return false;
    meter_count++;
    is_long_average |= read_number(folder, "power1_average_interval", MILLISECOND) > MAX_AVERAGE_NS;
    return true;
}

/* Older kernels keep the files on the ACPI device. */
static enum outcome open_meters(const struct helper_settings *settings)
{
    glob_t found = file_find(settings->root, "/sys/class/hwmon/hwmon*");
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
            .in_total = meter_count == 1 && !is_long_average,
            .power_uw = power_uw > 0 && power_uw < UNKNOWN_UW ? power_uw : NO_READING,
            .energy_uj = NO_READING,
            .range_uj = NO_READING};
        snprintf(reading.name, sizeof reading.name, "acpi:meter%zu", i);
        protocol_append_meter(rows, &reading);
    }
    return read > 0 ? OUTCOME_DONE : source_missed("cannot read the ACPI meter's power1_average");
}

const struct source acpi_source = {.open = open_meters, .sample = sample_meters};

/* Cray's pm_counters: "energy" and "power" for the node, and PART_energy and PART_power. */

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
    glob_t found = file_find(settings->root, "/sys/cray/pm_counters/*energy");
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

/* The processors' and memory's energy counters, through powercap. */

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

static bool is_amd(const char *root)
{
    char *path = alloc_format("%s/proc/cpuinfo", root);
    struct text start = {0};
    file_read(path, 256, &start);
    bool is = strstr(text_string(&start), "AuthenticAMD") != NULL ||
              strstr(text_string(&start), "HygonGenuine") != NULL;
    text_free(&start);
    free(path);
    return is;
}

/* For "package-0-die-1": whether another die of that package is in the total. */
static bool has_other_die(const char *name)
{
    const char *die = strstr(name, "-die-");
    for (size_t i = 0; die != NULL && i < zone_count; i++) {
        if (strncmp(zones[i].reading.name, name, (size_t)(die - name) + strlen("-die-")) == 0)
            return true;
    }
    return false;
}

/* Each of Intel's dies has a counter of its own. Each of AMD's shows that of the whole socket. */
static int add_zone(const char *folder, bool dies_share_counter)
{
    struct zone zone = {.reading.power_uw = NO_READING};
    zone.reading.in_total = name_zone(folder, zone.reading.name) &&
                            !(dies_share_counter && has_other_die(zone.reading.name));
    if (strcmp(zone.reading.name, "rapl:") == 0 || is_known(zone.reading.name))
        return 0;
    zone.reading.range_uj = read_number(folder, "max_energy_range_uj", 1);
    int status = attribute_open(&zone.energy, folder, "energy_uj");
    if (status == 0)
        zones[zone_count++] = zone;
    return status == -ENOENT ? 0 : status;
}

/* intel-rapl-mmio:N is a second way to the same package, and does not match. */
static enum outcome open_zones(const struct helper_settings *settings)
{
    glob_t found = file_find(settings->root, "/sys/class/powercap/intel-rapl:*");
    bool dies_share_counter = is_amd(settings->root);
    int status = 0;
    for (size_t i = 0; i < found.gl_pathc && zone_count < MAX_METERS && status == 0; i++)
        status = add_zone(found.gl_pathv[i], dies_share_counter);
    globfree(&found);
    if (status < 0)
        return source_cannot_open("RAPL's energy_uj", -status);
    return zone_count > 0 ? OUTCOME_DONE : OUTCOME_ABSENT;
}

/* A temporary error skips the whole sample, so that the next still has every zone's energy. */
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
