/* A connection to the BMC, through libfreeipmi. */
#include "agent/sensors/helper/source.h"
#include "agent/sensors/protocol.h"
#include "common/alloc.h"
#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <freeipmi/freeipmi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static ipmi_ctx_t context;
static char password[BMC_PASSWORD_SIZE];
static bool is_open;

static ipmi_ctx_t bmc_context(void)
{
    return context;
}

/* Whether the last call got no answer at all. */
static bool bmc_timed_out(void)
{
    int error = ipmi_ctx_errnum(context);
    return error == IPMI_ERR_SESSION_TIMEOUT || error == IPMI_ERR_CONNECTION_TIMEOUT ||
           error == IPMI_ERR_DRIVER_TIMEOUT;
}

/* Fails with the cause of the last call's failure. */
static enum outcome bmc_failed(const char *what)
{
    if (!bmc_timed_out())
        return source_failed("%s: %s", what, ipmi_ctx_errormsg(context));
    is_open = false;
    return source_failed("the BMC does not answer");
}

/* The kernel's driver alone: the library's other ways in probe I/O ports. */
static enum outcome open_device(const struct helper_settings *settings)
{
    char path[PATH_MAX];
    enum outcome outcome = bmc_find_device(settings, path);
    if (outcome != OUTCOME_DONE)
        return outcome;
    if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) != 0)
        return source_cannot_open(path, errno);
    is_open = ipmi_ctx_open_inband(context, IPMI_DEVICE_OPENIPMI, 0, 0, 0, path, 0, 0) == 0;
    return is_open ? OUTCOME_DONE : bmc_failed("cannot open the BMC's device");
}

/* These three serve as a source's open, prepare and close. */
static enum outcome bmc_open(const struct helper_settings *settings)
{
    context = alloc_checked(ipmi_ctx_create());
    return settings->bmc_host[0] != '\0' ? bmc_read_password(settings, password)
                                         : open_device(settings);
}

static bool open_session(const struct helper_settings *settings, const char *host,
                         uint8_t cipher_suite)
{
    static const uint8_t levels[] = {[BMC_USER] = IPMI_PRIVILEGE_LEVEL_USER,
                                     [BMC_OPERATOR] = IPMI_PRIVILEGE_LEVEL_OPERATOR,
                                     [BMC_ADMIN] = IPMI_PRIVILEGE_LEVEL_ADMIN};
    uint8_t level = levels[settings->bmc_privilege];
    const char *user = settings->bmc_user[0] != '\0' ? settings->bmc_user : NULL;
    /* The library times a session from its last reply, so the idle time between samples counts. */
    int64_t interval_ns = settings->interval_ns[POWER_DCMI] > 0 ? settings->interval_ns[POWER_DCMI]
                                                                : settings->interval_ns[POWER_SDR];
    unsigned int timeout_ms =
        (unsigned int)((2 * interval_ns + settings->timeout_ns) / MILLISECOND);
    unsigned int resend_ms = (unsigned int)(settings->timeout_ns / MILLISECOND / 5);
    if (settings->bmc_protocol == BMC_IPMI_1_5)
        return ipmi_ctx_open_outofband(context, host, user, password, IPMI_AUTHENTICATION_TYPE_MD5,
                                       level, timeout_ms, resend_ms, 0, 0) == 0;
    /* Asks for the level by name, as ipmitool does: many BMCs mistake "the highest". */
    return ipmi_ctx_open_outofband_2_0(
               context, host, user, password, NULL, 0, level, cipher_suite, timeout_ms, resend_ms,
               IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_OPEN_SESSION_PRIVILEGE, 0) == 0;
}

/* Both cipher suites encrypt. New BMCs have only 17, and old ones only 3. */
static enum outcome bmc_log_in(const struct helper_settings *settings)
{
    if (is_open)
        return OUTCOME_DONE;
    char *host = bmc_host_name(settings);
    is_open = open_session(settings, host, 17);
    if (!is_open && settings->bmc_protocol == BMC_IPMI_2_0 &&
        ipmi_ctx_errnum(context) != IPMI_ERR_PASSWORD_INVALID &&
        ipmi_ctx_errnum(context) != IPMI_ERR_CONNECTION_TIMEOUT)
        is_open = open_session(settings, host, 3);
    explicit_bzero(password, sizeof password);
    free(host);
    return is_open ? OUTCOME_DONE : bmc_failed("cannot log in to the BMC");
}

/* A BMC has only a few sessions to give. */
static void bmc_close(void)
{
    if (is_open)
        ipmi_ctx_close(context);
}

/* The BMC's figure for the whole node. */

static fiid_obj_t reply;

static bool reply_is(const char *field, uint64_t expected)
{
    uint64_t value = 0;
    return fiid_obj_get(reply, field, &value) > 0 && value == expected;
}

static enum outcome handle_dcmi_error(void)
{
    int error = ipmi_ctx_errnum(bmc_context());
    if (error == IPMI_ERR_COMMAND_INVALID_OR_UNSUPPORTED)
        return OUTCOME_ABSENT;
    enum outcome outcome = bmc_failed("the BMC gives no DCMI reading");
    return error == IPMI_ERR_BMC_BUSY || error == IPMI_ERR_MESSAGE_TIMEOUT ? OUTCOME_MISSED
                                                                           : outcome;
}

/* Only the present value is used, since the BMC chooses the window of its mean. */
static enum outcome sample_power(struct text *rows, int64_t now_ns)
{
    (void)now_ns;
    if (reply == NULL)
        reply = alloc_checked(fiid_obj_create(tmpl_cmd_dcmi_get_power_reading_rs));
    if (ipmi_cmd_dcmi_get_power_reading(
            bmc_context(), IPMI_DCMI_POWER_READING_MODE_SYSTEM_POWER_STATISTICS, 0, reply) < 0)
        return handle_dcmi_error();

    struct meter_reading reading = {"dcmi:node", true, NO_READING, NO_READING, NO_READING};
    uint64_t watts = 0;
    /* Some BMCs that cannot measure say 0 W, or all ones. */
    if (reply_is("power_reading_state.power_measurement", 1) &&
        fiid_obj_get(reply, "current_power", &watts) > 0 && watts > 0 && watts < UINT16_MAX)
        reading.power_uw = (int64_t)watts * 1000000;
    protocol_append_meter(rows, &reading);
    return OUTCOME_DONE;
}

const struct source dcmi_source = {bmc_open, bmc_log_in, sample_power, bmc_close};

/* Each of the BMC's sensors that is in watts. A total may be among its parts, so none are added. */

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
static int64_t budget_ns; /* of each interval, for the sensors that take turns */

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
    /* In the node, the time that the BMC takes to answer is CPU time of kipmi0's. */
    budget_ns = interval_ns / (settings->bmc_host[0] != '\0' ? 2 : 200);
    reading_context = alloc_checked(ipmi_sensor_read_ctx_create(bmc_context()));
    ipmi_sensor_read_ctx_set_flags(reading_context, IPMI_SENSOR_READ_FLAGS_BRIDGE_SENSORS);
    ipmi_sdr_ctx_t sdr = alloc_checked(ipmi_sdr_ctx_create());
    outcome = list_sensors(sdr);
    ipmi_sdr_ctx_destroy(sdr);
    for (size_t i = 0; i < sensor_count; i++)
        sensors[i].reading.in_total = strcmp(sensors[i].reading.name, settings->sdr_total) == 0;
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
 * The node's total is read each time. The other sensors take turns if the BMC is too slow for all.
 * One of them is always asked, which keeps the session open.
 */
static enum outcome sample_sensors(struct text *rows, int64_t now_ns)
{
    static size_t turn;
    for (size_t i = 0; i < sensor_count; i++) {
        if (sensors[i].reading.in_total && now_ns >= sensors[i].retry_at_ns &&
            !read_sensor(&sensors[i]))
            return bmc_failed("cannot read the BMC's sensors");
    }
    bool asked = false;
    for (size_t left = sensor_count; left > 0; left--) {
        if (asked && clock_monotonic() - now_ns > budget_ns)
            break;
        struct sensor *sensor = &sensors[turn++ % sensor_count];
        bool is_due = now_ns >= sensor->retry_at_ns;
        bool was_read_above = is_due && sensor->reading.in_total;
        bool is_last_chance = !asked && left == 1;
        if (was_read_above || (!is_due && !is_last_chance))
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
