/* The checks of pcp jobs doctor, and the metrics that they share. */
#ifndef JOBS_DOCTOR_CHECKS_H
#define JOBS_DOCTOR_CHECKS_H

#include "common/config.h"
#include "jobs/doctor/findings.h"
#include "jobs/pcp/pmcd_client.h"

enum check_metric {
    NODE_MODE,
    NODE_CONTROLLERS,
    NODE_SCHEDULERS,
    NODE_HOOKS,
    NODE_ESCAPED,
    NODE_PRIVACY,
    NODE_PRESSURE,
    PMCD_HOSTNAME,
    PMCD_VERSION,
    AGENT_VERSION,
    AGENT_USER,
    CAPABILITIES_HELD,
    CAPABILITIES_MISSING,
    DENIED,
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
    ERRORS_LAYOUTS,
    LIMITS_PERCPU,
    LIMITS_DEPTH,
    LIMITS_CGROUPS,
    LIMITS_WATCHES,
    LIMITS_EVENTS,
    LIMITS_DESCRIPTORS,
    LIMITS_DESCENDANTS,
    LIMITS_LINGERING,
    LIMITS_FETCH_TIME,
    LIMITS_FETCH_TIME_JOBS,
    SENSORS_STATE,
    SENSORS_PROBLEM,
    ENERGY_SOURCE,
    ENERGY_WHOLE_NODE,
    ERRORS_GPU_IDS,
    CONFIG_GPU_IDS,
    CHECK_METRIC_COUNT
};

struct checks {
    struct pmcd_client client;
    /* Two, a moment apart: a job that is just starting or ending lacks what it soon has, or had. */
    struct fetch_result earlier;
    struct fetch_result now;
    struct config config; /* as the file on this host has it */
    struct findings findings;
};

void checks_begin(struct checks *checks, const char *host, const char *config_path);
void checks_free(struct checks *checks);

/* Of a metric with one value. */
const char *checks_string(const struct checks *checks, enum check_metric metric);

/* Adds a finding if this host runs no jobs. It then needs only the next two checks. */
bool check_login_node(struct checks *checks);
void check_configuration(struct checks *checks);
void check_central(struct checks *checks);

/* These two also run when the agent does not answer. */
void check_connection(struct checks *checks);
void check_recording(struct checks *checks);

void check_privileges(struct checks *checks);
void check_denials(struct checks *checks);
void check_privacy(struct checks *checks);
void check_cgroups(struct checks *checks);
void check_pressure(struct checks *checks);
void check_scheduler(struct checks *checks);
void check_jobs(struct checks *checks);
void check_hooks(struct checks *checks);
void check_escapes(struct checks *checks);
void check_sensors(struct checks *checks);
void check_losses(struct checks *checks);

#endif
