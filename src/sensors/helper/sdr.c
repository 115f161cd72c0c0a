/* Each of the BMC's sensors that is in watts. A total may be among its parts, so none are added. */
#include "common/alloc.h"
#include "common/clock.h"
#include "sensors/backoff.h"
#include "sensors/helper/bmc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sensor {
    struct meter_reading reading;
    uint8_t record[IPMI_SDR_MAX_RECORD_LENGTH];
    unsigned int record_length;
    int64_t backoff_ns;
    int64_t retry_at_ns;
} * sensors;
static size_t sensor_count;
static ipmi_sensor_read_ctx_t reading_context;
static int64_t interval_ns;

/* Only a full record has the factors that turn a reading into watts. */
static bool is_in_watts(ipmi_sdr_ctx_t sdr, const struct sensor *sensor)
{
    uint8_t type = 0;
    uint8_t percentage = 0;
    uint8_t modifier = 0;
    uint8_t rate = 0;
    uint8_t unit = 0;
    return ipmi_sdr_parse_record_id_and_type(sdr, sensor->record, sensor->record_length, NULL,
                                             &type) == 0 &&
           type == IPMI_SDR_FORMAT_FULL_SENSOR_RECORD &&
           ipmi_sdr_parse_sensor_units(sdr, sensor->record, sensor->record_length, &percentage,
                                       &modifier, &rate, &unit, NULL) == 0 &&
           unit == IPMI_SENSOR_UNIT_WATTS && percentage == 0 && modifier == 0 && rate == 0;
}

static bool is_taken(const char *name)
{
    for (size_t i = 0; i < sensor_count; i++) {
        if (strcmp(sensors[i].reading.name, name) == 0)
            return true;
    }
    return false;
}

/* Two supplies may have the same name, and the second becomes NAME-2. */
static void name_sensor(ipmi_sdr_ctx_t sdr, struct sensor *sensor)
{
    char id[IPMI_SDR_MAX_ID_STRING_LENGTH + 1] = "";
    ipmi_sdr_parse_id_string(sdr, sensor->record, sensor->record_length, id, sizeof id - 1);
    for (size_t end = strlen(id); end > 0 && id[end - 1] == ' '; end--)
        id[end - 1] = '\0';
    protocol_make_name(id);
    char *name = sensor->reading.name;
    snprintf(name, SENSOR_NAME_SIZE, "ipmi:%s", id);
    for (unsigned int repeat = 2; is_taken(name); repeat++)
        snprintf(name, SENSOR_NAME_SIZE, "ipmi:%s-%u", id, repeat);
}

static int consider_record(ipmi_sdr_ctx_t sdr, uint8_t type, const void *record,
                           unsigned int length, void *unused)
{
    (void)type;
    (void)unused;
    struct sensor sensor = {.reading = {"", false, NO_READING, NO_READING, NO_READING},
                            .record_length = length};
    if (length > sizeof sensor.record || sensor_count == MAX_METERS)
        return 0;
    memcpy(sensor.record, record, length);
    if (!is_in_watts(sdr, &sensor))
        return 0;
    name_sensor(sdr, &sensor);
    sensors = alloc_resized(sensors, sensor_count + 1, sizeof sensor);
    sensors[sensor_count++] = sensor;
    return 0;
}

static void report_progress(uint8_t version, uint16_t count, uint32_t added, uint32_t erased,
                            uint16_t record_id, void *unused)
{
    (void)version, (void)count, (void)added, (void)erased, (void)record_id, (void)unused;
    source_is_alive();
}

/* The library wants a file for its copy of the records. One in memory needs no cleaning up. */
static enum outcome list_sensors(ipmi_sdr_ctx_t sdr)
{
    int fd = memfd_create("sdr", MFD_CLOEXEC);
    if (fd < 0)
        return source_failed("no room for the BMC's list of sensors: %s", strerror(errno));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int flags = IPMI_SDR_CACHE_CREATE_FLAGS_OVERWRITE |
                IPMI_SDR_CACHE_CREATE_FLAGS_ASSUME_MAX_SDR_RECORD_COUNT;
    bool listed =
        ipmi_sdr_cache_create(sdr, bmc_context(), path, flags, report_progress, NULL) == 0 &&
        ipmi_sdr_cache_open(sdr, NULL, path) == 0 &&
        ipmi_sdr_cache_iterate(sdr, consider_record, NULL) == 0;
    close(fd);
    if (listed)
        return sensor_count > 0 ? OUTCOME_DONE : OUTCOME_ABSENT;
    if (ipmi_sdr_ctx_errnum(sdr) == IPMI_SDR_ERR_CACHE_CREATE_INVALID_RECORD_COUNT ||
        ipmi_ctx_errnum(bmc_context()) == IPMI_ERR_COMMAND_INVALID_OR_UNSUPPORTED)
        return OUTCOME_ABSENT;
    if (ipmi_sdr_ctx_errnum(sdr) == IPMI_SDR_ERR_IPMI_ERROR)
        return bmc_failed("cannot list the BMC's sensors");
    return source_failed("cannot list the BMC's sensors: %s", ipmi_sdr_ctx_errormsg(sdr));
}

static enum outcome find_sensors(const struct helper_settings *settings)
{
    enum outcome outcome = bmc_log_in(settings);
    if (outcome != OUTCOME_DONE)
        return outcome;
    interval_ns = settings->interval_ns[POWER_SDR];
    reading_context = alloc_checked(ipmi_sensor_read_ctx_create(bmc_context()));
    ipmi_sensor_read_ctx_set_flags(reading_context, IPMI_SENSOR_READ_FLAGS_BRIDGE_SENSORS);
    ipmi_sdr_ctx_t sdr = alloc_checked(ipmi_sdr_ctx_create());
    outcome = list_sensors(sdr);
    ipmi_sdr_ctx_destroy(sdr);
    return outcome;
}

static int64_t read_power_uw(const struct sensor *sensor)
{
    double *watts = NULL;
    uint16_t events = 0;
    int64_t power_uw = NO_READING;
    if (ipmi_sensor_read(reading_context, sensor->record, sensor->record_length, 0, NULL, &watts,
                         &events) > 0 &&
        watts != NULL && *watts >= 0 && *watts < 1e9)
        power_uw = (int64_t)(*watts * 1e6 + 0.5);
    free(watts);
    return power_uw;
}

/* A sensor that is not fitted can take seconds to say so, and is then asked ever less often. */
static bool read_sensor(struct sensor *sensor)
{
    int64_t asked_ns = clock_monotonic();
    sensor->reading.power_uw = read_power_uw(sensor);
    if (sensor->reading.power_uw >= 0) {
        sensor->backoff_ns = sensor->retry_at_ns = 0;
        return true;
    }
    int64_t took_ns = clock_monotonic() - asked_ns;
    sensor->backoff_ns = backoff_next(sensor->backoff_ns, interval_ns + 10 * took_ns, 0);
    sensor->retry_at_ns = asked_ns + sensor->backoff_ns;
    return !bmc_timed_out();
}

/*
 * A slow BMC gets half of each interval, and its sensors take turns. One is always asked, which
 * keeps the session open.
 */
static enum outcome sample_sensors(struct text *rows, int64_t now_ns)
{
    static size_t turn;
    bool asked = false;
    for (size_t left = sensor_count; left > 0; left--) {
        if (asked && clock_monotonic() - now_ns > interval_ns / 2)
            break;
        struct sensor *sensor = &sensors[turn++ % sensor_count];
        if (now_ns < sensor->retry_at_ns && (asked || left > 1))
            continue;
        asked = true;
        if (!read_sensor(sensor))
            return bmc_failed("cannot read the BMC's sensors");
    }
    for (size_t i = 0; i < sensor_count; i++)
        protocol_append_meter(rows, &sensors[i].reading);
    return OUTCOME_DONE;
}

const struct source sdr_source = {bmc_open, find_sensors, sample_sensors, bmc_close};
