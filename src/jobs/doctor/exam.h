/* The evidence that the doctor's checks share, and the checks. */
#ifndef JOBS_DOCTOR_EXAM_H
#define JOBS_DOCTOR_EXAM_H

#include "common/config.h"
#include "jobs/doctor/findings.h"
#include "jobs/source.h"

enum evidence {
    NODE_MODE,
    NODE_CONTROLLERS,
    NODE_SCHEDULERS,
    NODE_HOOKS,
    NODE_ESCAPED,
    PMCD_HOSTNAME,
    PMCD_VERSION,
    AGENT_VERSION,
    AGENT_USER,
    CAPABILITIES_HELD,
    CAPABILITIES_MISSING,
    CONFIG_PROBLEMS,
    CONFIG_ERRORS,
    CONFIG_ROOT,
    CONFIG_PERCPU,
    JOB_ID,
    JOB_STATE,
    JOB_SCHEDULER,
    JOB_CPU_USAGE,
    JOB_CPU_COUNT,
    JOB_MEMORY_USAGE,
    JOB_MEMORY_LIMIT,
    JOB_IO,
    ENDED_READ,
    ENDED_RECOVERED,
    ENDED_MISSED,
    OVERFLOWS,
    ERRORS_READ,
    ERRORS_PARSE,
    ERRORS_IDS,
    ERRORS_PERCPU,
    LIMITS_DEPTH,
    LIMITS_CGROUPS,
    LIMITS_WATCHES,
    LIMITS_EVENTS,
    LIMITS_DESCRIPTORS,
    LIMITS_DESCENDANTS,
    LIMITS_LINGERING,
    LIMITS_FETCH_TIME,
    SENSORS_STATE,
    SENSORS_PROBLEM,
    ENERGY_SOURCE,
    ENERGY_WHOLE_NODE,
    ERRORS_GPU_IDS,
    CONFIG_GPU_IDS,
    EVIDENCE_COUNT
};

struct exam {
    struct source source;
    /* Two, a moment apart: a job that is just starting or ending lacks what it soon has, or had. */
    struct snapshot earlier;
    struct snapshot now;
    struct config config; /* as the file on this host has it */
    struct findings findings;
};

void exam_begin(struct exam *exam, const char *host, const char *config_path);
void exam_free(struct exam *exam);

/* Of a metric with one value. */
const char *exam_string(const struct exam *exam, enum evidence metric);
int64_t exam_integer(const struct exam *exam, enum evidence metric);
bool exam_lists(const struct exam *exam, enum evidence metric, const char *word);
bool exam_is_unified(const struct exam *exam);
const char *exam_metric_name(enum evidence metric);

/* One of PCP's folders, given as "$PCP_LOG_DIR". Another host's stays a variable. */
const char *exam_folder(const struct exam *exam, const char *variable);

/* These three also run when the agent does not answer. */
void check_connection(struct exam *exam);
void check_configuration(struct exam *exam);
void check_recording(struct exam *exam);

void check_privileges(struct exam *exam);
void check_cgroups(struct exam *exam);
void check_scheduler(struct exam *exam);
void check_jobs(struct exam *exam);
void check_hooks(struct exam *exam);
void check_escapes(struct exam *exam);
void check_sensors(struct exam *exam);
void check_losses(struct exam *exam);

#endif
