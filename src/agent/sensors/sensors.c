#include "agent/sensors/sensors.h"

#include "agent/sensors/counters.h"
#include "agent/sensors/protocol.h"
#include "common/alloc.h"
#include "common/log.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_setting(char copy[PATH_MAX], const char *setting)
{
    snprintf(copy, PATH_MAX, "%s", setting != NULL ? setting : "");
}

/* `sensor` is as the BMC spells it, or an instance's name. */
static void name_sdr_total(char name[SENSOR_NAME_SIZE], const char *sensor)
{
    scan_literal(&sensor, "ipmi:");
    snprintf(name, SENSOR_NAME_SIZE, "ipmi:%s", sensor);
    protocol_make_name(name);
}

/* With this module loaded, the firmware's meter may ask the BMC for each reading. */
static bool acpi_uses_bmc(const struct config *config)
{
    char *module = alloc_format("%s/sys/module/acpi_ipmi", config->root);
    bool is_loaded = access(module, F_OK) == 0;
    free(module);
    return is_loaded;
}

/* The kernel's kipmi0 spins while the node's own BMC answers, so that is asked less often. */
static int64_t interval_of(const struct config *config, enum power_source source)
{
    const struct power_config *power = &config->power;
    bool is_ipmi = source == POWER_DCMI || source == POWER_SDR;
    if (!is_ipmi && (source != POWER_ACPI || !acpi_uses_bmc(config)))
        return power->interval_ns;
    if (power->bmc_interval_ns > 0)
        return power->bmc_interval_ns;
    if (is_ipmi && power->bmc_host != NULL)
        return power->interval_ns;
    return MIN(10, MAX_BMC_INTERVAL_NS / power->interval_ns) * power->interval_ns;
}

void sensors_helper_settings(const struct config *config, uid_t uid, gid_t gid,
                             struct helper_settings *settings)
{
    const struct power_config *power = &config->power;
    memset(settings, 0, sizeof *settings);
    settings->version = PROTOCOL_VERSION;
    settings->uid = uid;
    settings->gid = gid;
    settings->timeout_ns = power->timeout_ns;
    settings->bmc_protocol = power->bmc_protocol;
    settings->bmc_privilege = power->bmc_privilege;
    for (enum power_source source = 0; source < POWER_SOURCE_COUNT; source++)
        settings->interval_ns[source] = power->enabled[source] ? interval_of(config, source) : 0;
    if (power->sdr_total != NULL)
        name_sdr_total(settings->sdr_total, power->sdr_total);
    copy_setting(settings->root, config->root);
    copy_setting(settings->bmc_host, power->bmc_host);
    copy_setting(settings->bmc_user, power->bmc_user);
    copy_setting(settings->bmc_password_file, power->bmc_password_file);
    copy_setting(settings->nvml_library, power->nvml_library);
}

/* Beside the running program. The caller frees it. */
static char *find_helper_path(void)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 || program[0] != '/')
        return alloc_string("/proc/self/exe/" HELPER_NAME);
    return alloc_format("%.*s/" HELPER_NAME, (int)(strrchr(program, '/') - program), program);
}

/* An agent that is no longer root can still lend the right to read root's files. */
static void make_read_capability_ambient(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (geteuid() == 0 || syscall(SYS_capget, &header, sets) != 0)
        return;
    sets[0].inheritable |= sets[0].permitted & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    if (syscall(SYS_capset, &header, sets) == 0)
        prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_RAISE, (long)CAP_DAC_READ_SEARCH, 0L, 0L);
}

/* The agent may have threads, so this makes system calls only. 0 and 1 are pmcd's pipes. */
__attribute__((noreturn)) static void exec_helper(const char *path, int socket_fd)
{
    int moved_fd = fcntl(socket_fd, F_DUPFD_CLOEXEC, HELPER_SOCKET_FD + 1);
    int null_fd = open("/dev/null", O_RDWR);
    if (dup2(null_fd, STDIN_FILENO) >= 0 && dup2(null_fd, STDOUT_FILENO) >= 0 &&
        dup2(moved_fd, HELPER_SOCKET_FD) >= 0) {
        make_read_capability_ambient();
        execl(path, path, (char *)NULL);
    }
    _exit(127);
}

/* Returns the socket that the helper writes to, or a negative errno. */
static int launch_helper(const char *path, const struct helper_settings *settings, pid_t *pid)
{
    int ends[2];
    if (access(path, X_OK) != 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    pid_t child = send(ends[0], settings, sizeof *settings, MSG_DONTWAIT) < 0 ? -1 : fork();
    if (child == 0)
        exec_helper(path, ends[1]);
    int error = errno;
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return -error;
    }
    *pid = child;
    return ends[0];
}

enum { MAX_LOGGED = 64, MAX_MESSAGES_AT_ONCE = 64 };

#define NEVER INT64_MAX
#define REAP_EVERY_NS (20 * MILLISECOND)

struct sensors {
    struct helper_settings settings;
    struct sensor_counters counters;
    char *helper_path;
    int epoll_fd;
    int timer_fd;
    int socket_fd; /* -1 while there is no helper */
    pid_t pid;     /* 0 once it has been reaped */
    int64_t launched_ns;
    int64_t launch_due_ns;
    int64_t backoff_ns;
    uint64_t logged[MAX_LOGGED];
    size_t logged_count;
    char *packet;
};

/* A source that is retried would otherwise fill the log. */
static void log_once(struct sensors *sensors, const char *problem)
{
    uint64_t hash = text_hash(problem);
    for (size_t i = 0; i < sensors->logged_count; i++) {
        if (sensors->logged[i] == hash)
            return;
    }
    if (sensors->logged_count < MAX_LOGGED) {
        sensors->logged[sensors->logged_count++] = hash;
        log_message("sensors: %s", problem);
    }
}

static bool is_wanted(const struct sensors *sensors, enum power_source source)
{
    const struct source_status *status = &sensors->counters.readings.sources[source];
    return status->state != SOURCE_OFF && status->state != SOURCE_ABSENT && !status->is_denied;
}

static void log_problems(struct sensors *sensors)
{
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        const struct source_status *status = &sensors->counters.readings.sources[i];
        if (status->state == SOURCE_FAILING)
            log_once(sensors, status->problem);
    }
}

/* The helper ends by itself once every source has proved absent, and is then left alone. */
static void fail_all_sources(struct sensors *sensors, const char *problem)
{
    int64_t now_ns = clock_monotonic();
    sensors->backoff_ns = backoff_next(sensors->backoff_ns, sensors->counters.config->interval_ns,
                                       now_ns - sensors->launched_ns);
    for (enum power_source source = 0; source < POWER_SOURCE_COUNT; source++) {
        if (!is_wanted(sensors, source))
            continue;
        sensor_counters_fail(&sensors->counters, source, problem);
        sensors->launch_due_ns = now_ns + sensors->backoff_ns;
    }
}

static void launch(struct sensors *sensors)
{
    sensors->launched_ns = clock_monotonic();
    sensors->launch_due_ns = NEVER;
    int fd = launch_helper(sensors->helper_path, &sensors->settings, &sensors->pid);
    if (fd < 0) {
        char *problem = alloc_format("cannot run %s: %s", sensors->helper_path, strerror(-fd));
        fail_all_sources(sensors, problem);
        free(problem);
        return;
    }
    sensors->socket_fd = fd;
    epoll_ctl(sensors->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static void close_socket(struct sensors *sensors)
{
    epoll_ctl(sensors->epoll_fd, EPOLL_CTL_DEL, sensors->socket_fd, NULL);
    close(sensors->socket_fd);
    sensors->socket_fd = -1;
}

static void handle_packet(struct sensors *sensors, size_t length)
{
    struct message message;
    sensors->packet[length] = '\0';
    if (!protocol_parse(sensors->packet, length, &message)) {
        stats_add(STATS_PARSE_ERRORS, 1);
        log_once(sensors, "a message from the helper makes no sense");
        return;
    }
    sensor_counters_add_message(&sensors->counters, &message);
    if (message.kind == MESSAGE_FAILED)
        log_once(sensors, message.problem);
    if (message.kind == MESSAGE_DENIED)
        sensors->settings.interval_ns[message.source] = 0;
    protocol_free(&message);
}

/* Returns how many messages were read. */
static size_t receive(struct sensors *sensors)
{
    size_t count = 0;
    for (; sensors->socket_fd >= 0 && count < MAX_MESSAGES_AT_ONCE; count++) {
        ssize_t length = recv(sensors->socket_fd, sensors->packet, MAX_MESSAGE_BYTES, MSG_DONTWAIT);
        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (length > 0) {
            handle_packet(sensors, (size_t)length);
        } else {
            close_socket(sensors);
            fail_all_sources(sensors, "the helper has died");
        }
    }
    return count;
}

static bool awaits_reaping(struct sensors *sensors)
{
    if (sensors->socket_fd < 0 && sensors->pid != 0 && waitpid(sensors->pid, NULL, WNOHANG) != 0)
        sensors->pid = 0;
    return sensors->socket_fd < 0 && sensors->pid != 0;
}

/* Setting the timer also clears it. */
static void set_timer(struct sensors *sensors)
{
    int64_t due_ns =
        awaits_reaping(sensors) ? clock_monotonic() + REAP_EVERY_NS : sensors->launch_due_ns;
    if (sensor_counters_next_due(&sensors->counters) < due_ns)
        due_ns = sensor_counters_next_due(&sensors->counters);
    struct itimerspec setting = {0};
    /* A time of zero would turn it off. */
    if (due_ns != NEVER)
        setting.it_value = (struct timespec){(due_ns + 1) / SECOND, (due_ns + 1) % SECOND};
    timerfd_settime(sensors->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

struct sensors *sensors_start(const struct config *config, uid_t uid, gid_t gid)
{
    struct sensors *sensors = alloc_zeroed(1, sizeof *sensors);
    sensors_helper_settings(config, uid, gid, &sensors->settings);
    sensor_counters_init(&sensors->counters, &config->power, &sensors->settings, clock_monotonic());
    sensors->helper_path = find_helper_path();
    sensors->packet = alloc_resized(NULL, MAX_MESSAGE_BYTES + 1, 1);
    sensors->socket_fd = -1;
    sensors->launch_due_ns = NEVER;
    sensors->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sensors->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (epoll_ctl(sensors->epoll_fd, EPOLL_CTL_ADD, sensors->timer_fd,
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        fail_all_sources(sensors, "there is no descriptor to spare for the helper");
    else if (memchr(config->power.enabled, true, sizeof config->power.enabled) != NULL)
        launch(sensors);
    log_problems(sensors);
    set_timer(sensors);
    return sensors;
}

/* The helper may be root's, and beyond our signals. It ends when its socket closes. */
void sensors_stop(struct sensors *sensors)
{
    if (sensors->socket_fd >= 0)
        close_socket(sensors);
    for (int i = 0; i < 200 && awaits_reaping(sensors); i++)
        usleep(1000);
    close(sensors->timer_fd);
    close(sensors->epoll_fd);
    sensor_counters_free(&sensors->counters);
    free(sensors->helper_path);
    free(sensors->packet);
    free(sensors);
}

int sensors_fd(const struct sensors *sensors)
{
    return sensors->epoll_fd;
}

/* With a backlog the agent is the late one, so the sources are judged as of their last message. */
static int64_t time_for_expiry(size_t received)
{
    return received < MAX_MESSAGES_AT_ONCE ? clock_monotonic() : 0;
}

bool sensors_dispatch(struct sensors *sensors)
{
    size_t received = receive(sensors);
    bool changed =
        sensor_counters_end_batch(&sensors->counters, time_for_expiry(received)) || received > 0;
    if (!awaits_reaping(sensors) && clock_monotonic() >= sensors->launch_due_ns)
        launch(sensors);
    log_problems(sensors);
    set_timer(sensors);
    return changed;
}

const struct readings *sensors_readings(const struct sensors *sensors)
{
    return &sensors->counters.readings;
}
