/* A kind of hardware. Each is read in a process of its own, so its state may be static. */
#ifndef HELPER_SOURCE_H
#define HELPER_SOURCE_H

#include "sensors/orders.h"
#include "sensors/stream.h"

enum outcome {
    OUTCOME_DONE,
    OUTCOME_ABSENT, /* this node has no such thing */
    OUTCOME_MISSED, /* this sample only, unless the next ones fail too */
    OUTCOME_FAILED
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

/* Says, in the course of slow work, that the process has not hung. */
void source_is_alive(void);
/* For `open`: stay in this group, which some device files need. */
void source_keep_group(gid_t group);

#endif
