#include "agent/sensors/helper/source.h"

#include "common/clock.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MISSES_IN_A_ROW = 3 };

static const struct source *const sources[POWER_SOURCE_COUNT] = {
    [POWER_CRAY] = &cray_source, [POWER_DCMI] = &dcmi_source, [POWER_ACPI] = &acpi_source,
    [POWER_SDR] = &sdr_source,   [POWER_RAPL] = &rapl_source, [POWER_NVML] = &nvml_source,
};

static char problem[SENSOR_PROBLEM_SIZE];
static gid_t kept_group;

enum outcome source_failed(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return OUTCOME_FAILED;
}

enum outcome source_missed(const char *cause)
{
    source_failed("%s", cause);
    return OUTCOME_MISSED;
}

enum outcome source_cannot_open(const char *what, int error)
{
    source_failed("cannot open %s: %s", what, strerror(error));
    return error == EACCES || error == EPERM ? OUTCOME_DENIED : OUTCOME_FAILED;
}

static void send_message(const char *message)
{
    send(HELPER_SOCKET_FD, message, strlen(message), MSG_NOSIGNAL);
}

void source_is_alive(void)
{
    send_message(READER_ALIVE);
}

void source_keep_group(gid_t group)
{
    kept_group = group;
}

/* The kernel forgets this whenever the user changes. */
static void exit_with_parent(pid_t supervisor)
{
    if (prctl(PR_SET_PDEATHSIG, (long)SIGKILL) != 0 || getppid() != supervisor)
        _exit(1);
}

static enum outcome drop_privileges(const struct helper_settings *settings)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if ((geteuid() == 0 && settings->uid != 0 &&
         (setgroups(kept_group != 0 ? 1 : 0, &kept_group) != 0 ||
          setresgid(settings->gid, settings->gid, settings->gid) != 0 ||
          setresuid(settings->uid, settings->uid, settings->uid) != 0)) ||
        syscall(SYS_capset, &header, none) != 0)
        return source_failed("cannot become user %u: %s", settings->uid, strerror(errno));
    /* Other programs run as this user, and must reach neither the password nor RAPL's files. */
    prctl(PR_SET_DUMPABLE, 0L);
    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    return OUTCOME_DONE;
}

/*
 * All sources wake together, to disturb the node's jobs once. A late sample is not followed by an
 * early one, which would give RAPL's power over a shorter time than was allowed.
 */
static bool wait_for_tick(int64_t sampled_ns, int64_t interval_ns)
{
    int64_t earliest_ns = sampled_ns + interval_ns / 2;
    if (earliest_ns < clock_monotonic())
        earliest_ns = clock_monotonic();
    int64_t tick_ns = (earliest_ns / interval_ns + 1) * interval_ns;
    struct pollfd supervisor = {.fd = HELPER_SOCKET_FD, .events = POLLIN};
    while (clock_monotonic() < tick_ns) {
        if (poll(&supervisor, 1, clock_milliseconds_until(tick_ns)) > 0)
            return false;
    }
    return true;
}

static enum outcome keep_sampling(const struct source *source, int64_t interval_ns)
{
    struct text message = {0};
    enum outcome outcome = OUTCOME_DONE;
    int64_t run = clock_monotonic();
    for (int misses = 0;;) {
        int64_t now_ns = clock_monotonic();
        text_truncate(&message, 0);
        text_append_format(&message, "sample %" PRId64 " %" PRId64 "\n", run, now_ns);
        outcome = source->sample(&message, now_ns);
        misses = outcome == OUTCOME_MISSED ? misses + 1 : 0;
        if (outcome == OUTCOME_ABSENT || outcome == OUTCOME_FAILED || misses == MISSES_IN_A_ROW)
            break;
        send_message(outcome == OUTCOME_DONE ? message.data : READER_ALIVE);
        if (!wait_for_tick(now_ns, interval_ns))
            break;
    }
    text_free(&message);
    return outcome;
}

void reader_run(const struct helper_settings *settings, enum power_source which, pid_t supervisor)
{
    const struct source *source = sources[which];
    char title[16];
    snprintf(title, sizeof title, "sensors-%s", power_source_names[which]);
    prctl(PR_SET_NAME, title);
    exit_with_parent(supervisor);

    enum outcome outcome = source->open(settings);
    if (outcome == OUTCOME_DONE)
        outcome = drop_privileges(settings);
    exit_with_parent(supervisor);
    if (outcome == OUTCOME_DONE && source->prepare != NULL)
        outcome = source->prepare(settings);
    if (outcome == OUTCOME_DONE)
        outcome = keep_sampling(source, settings->interval_ns[which]);

    if (outcome == OUTCOME_ABSENT) {
        send_message("absent\n");
    } else if (outcome != OUTCOME_DONE) {
        struct text message = {0};
        text_append(&message, outcome == OUTCOME_DENIED ? "denied " : "failed ");
        text_append_printable(&message, problem);
        text_append(&message, "\n");
        send_message(message.data);
    }
    if (source->close != NULL)
        source->close();
    _exit(0);
}
