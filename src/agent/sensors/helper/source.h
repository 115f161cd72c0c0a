/* A kind of hardware. Each is read in a process of its own, so its state may be static. */
#ifndef AGENT_SENSORS_HELPER_SOURCE_H
#define AGENT_SENSORS_HELPER_SOURCE_H

#include "agent/sensors/protocol.h"
#include "common/file.h"

enum outcome {
    OUTCOME_DONE,
    OUTCOME_ABSENT, /* this node has no such thing */
    OUTCOME_MISSED, /* this sample only, unless the next ones fail too */
    OUTCOME_FAILED,
    OUTCOME_DENIED /* for want of permission, so it is not tried again */
};

struct source {
    /* With the helper's privileges: opens what only root can. */
    enum outcome (*open)(const struct helper_settings *settings);
    /* Without them. May be null. */
    enum outcome (*prepare)(const struct helper_settings *settings);
    enum outcome (*sample)(struct text *rows, int64_t now_ns);
    /* May be null. */
    void (*close)(void);
};

extern const struct source cray_source, dcmi_source, acpi_source, sdr_source, rapl_source,
    nvml_source;

/* Both note the cause, for the agent's log, and return the outcome that they are named for. */
enum outcome source_failed(const char *format, ...) __attribute__((format(printf, 1, 2)));
enum outcome source_missed(const char *cause);
/* Denied or failed, as the errno value says. */
enum outcome source_cannot_open(const char *what, int error);

/* Says, in the course of slow work, that the process has not hung. */
void source_is_alive(void);
/* For `open`: stay in this group, which some device files need. */
void source_keep_group(gid_t group);

/* The process that reads one source. It sends protocol.h's messages, less their first word. */

/* For the supervisor alone. */
#define READER_ALIVE "alive\n"

__attribute__((noreturn)) void reader_run(const struct helper_settings *settings,
                                          enum power_source which, pid_t supervisor);

/* A file's first line. Empty if it cannot be read. */
void sysfs_read_line(const char *folder, const char *file, char *line, size_t size);

/* Finding the BMC, and its password. */

enum { BMC_PASSWORD_SIZE = 21 };

/* The kernel driver's device file. Absent only if the node shows no sign of a BMC. */
enum outcome bmc_find_device(const struct helper_settings *settings, char path[PATH_MAX]);

/* bmc_host, with {host} replaced. The caller frees it. */
char *bmc_host_name(const struct helper_settings *settings) __attribute__((returns_nonnull));

/* Empty if no file is named. No message holds the password, or the setting, which may be one. */
enum outcome bmc_read_password(const struct helper_settings *settings,
                               char password[BMC_PASSWORD_SIZE]);

#endif
