#include "jobs/doctor/exam.h"

#include "common/clock.h"
#include "jobs/site.h"

#define SECOND_LOOK_NS (250 * MILLISECOND)

static const struct wanted metrics[EVIDENCE_COUNT] = {
    [NODE_MODE] = {AGENT_METRIC("node.mode")},
    [NODE_CONTROLLERS] = {AGENT_METRIC("node.controllers")},
    [NODE_SCHEDULERS] = {AGENT_METRIC("node.schedulers")},
    [NODE_HOOKS] = {AGENT_METRIC("node.hooks")},
    [NODE_ESCAPED] = {AGENT_METRIC("node.escaped.count"), .with_instance_names = true},
    [PMCD_HOSTNAME] = {"pmcd.hostname"},
    [PMCD_VERSION] = {"pmcd.version"},
    [AGENT_VERSION] = {AGENT_METRIC("agent.version")},
    [AGENT_USER] = {AGENT_METRIC("agent.user")},
    [CAPABILITIES_HELD] = {AGENT_METRIC("agent.capabilities.held")},
    [CAPABILITIES_MISSING] = {AGENT_METRIC("agent.capabilities.missing")},
    [CONFIG_PROBLEMS] = {AGENT_METRIC("agent.config.problems")},
    [CONFIG_ERRORS] = {AGENT_METRIC("agent.errors.config")},
    [CONFIG_ROOT] = {AGENT_METRIC("agent.config.root")},
    [CONFIG_PERCPU] = {AGENT_METRIC("agent.config.percpu")},
    [JOB_ID] = {AGENT_METRIC("job.info.id")},
    [JOB_STATE] = {AGENT_METRIC("job.info.state")},
    [JOB_SCHEDULER] = {AGENT_METRIC("job.info.scheduler")},
    [JOB_CPU_USAGE] = {AGENT_METRIC("job.cpu.usage")},
    [JOB_CPU_COUNT] = {AGENT_METRIC("job.cpu.count")},
    [JOB_MEMORY_USAGE] = {AGENT_METRIC("job.memory.usage")},
    [JOB_MEMORY_LIMIT] = {AGENT_METRIC("job.memory.limit")},
    [JOB_IO] = {AGENT_METRIC("job.io.read_bytes")},
    [ENDED_READ] = {AGENT_METRIC("agent.ended.read")},
    [ENDED_RECOVERED] = {AGENT_METRIC("agent.ended.recovered")},
    [ENDED_MISSED] = {AGENT_METRIC("agent.ended.missed")},
    [OVERFLOWS] = {AGENT_METRIC("agent.overflows")},
    [ERRORS_READ] = {AGENT_METRIC("agent.errors.read")},
    [ERRORS_PARSE] = {AGENT_METRIC("agent.errors.parse")},
    [ERRORS_IDS] = {AGENT_METRIC("agent.errors.ids")},
    [ERRORS_PERCPU] = {AGENT_METRIC("agent.errors.percpu")},
    [LIMITS_DEPTH] = {AGENT_METRIC("agent.limits.depth")},
    [LIMITS_CGROUPS] = {AGENT_METRIC("agent.limits.cgroups")},
    [LIMITS_WATCHES] = {AGENT_METRIC("agent.limits.watches")},
    [LIMITS_EVENTS] = {AGENT_METRIC("agent.limits.events")},
    [LIMITS_DESCRIPTORS] = {AGENT_METRIC("agent.limits.descriptors")},
    [LIMITS_DESCENDANTS] = {AGENT_METRIC("agent.limits.descendants")},
    [LIMITS_LINGERING] = {AGENT_METRIC("agent.limits.lingering")},
    [LIMITS_FETCH_TIME] = {AGENT_METRIC("agent.limits.fetch_time")},
    [SENSORS_STATE] = {AGENT_METRIC("node.sensors.state"), .with_instance_names = true},
    [SENSORS_PROBLEM] = {AGENT_METRIC("node.sensors.problem")},
    [ENERGY_SOURCE] = {AGENT_METRIC("node.energy.source")},
    [ENERGY_WHOLE_NODE] = {AGENT_METRIC("node.energy.whole_node")},
    [ERRORS_GPU_IDS] = {AGENT_METRIC("agent.errors.gpu_ids")},
    [CONFIG_GPU_IDS] = {AGENT_METRIC("agent.config.gpu_ids")},
};

void exam_begin(struct exam *exam, const char *host, const char *config_path)
{
    *exam = (struct exam){0};
    site_read(config_path, &exam->config);
    source_init(&exam->source, host, metrics, EVIDENCE_COUNT);
    if (!source_fetch(&exam->source, EVIDENCE_COUNT, &exam->earlier))
        return;
    nanosleep(&(struct timespec){.tv_nsec = SECOND_LOOK_NS}, NULL);
    source_fetch(&exam->source, EVIDENCE_COUNT, &exam->now);
}

void exam_free(struct exam *exam)
{
    config_free(&exam->config);
    findings_free(&exam->findings);
    snapshot_free(&exam->earlier);
    snapshot_free(&exam->now);
    source_free(&exam->source);
}

const char *exam_string(const struct exam *exam, enum evidence metric)
{
    return snapshot_string(&exam->now, metric, SINGULAR);
}

int64_t exam_integer(const struct exam *exam, enum evidence metric)
{
    return snapshot_integer(&exam->now, metric, SINGULAR);
}

bool exam_lists(const struct exam *exam, enum evidence metric, const char *word)
{
    const char *list = exam_string(exam, metric);
    while (list != NULL && *list != '\0') {
        size_t length = strcspn(list, ",");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length + strspn(list + length, ",");
    }
    return false;
}

bool exam_is_unified(const struct exam *exam)
{
    return snapshot_string_is(&exam->now, NODE_MODE, SINGULAR, "unified");
}

const char *exam_metric_name(enum evidence metric)
{
    return metrics[metric].name;
}

const char *exam_folder(const struct exam *exam, const char *variable)
{
    return source_is_local(&exam->source) ? pmGetConfig(variable + 1) : variable;
}
