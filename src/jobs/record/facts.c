#include "jobs/record/facts.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/output/writer.h"
#include "jobs/pcp/pmcd_client.h"

enum way { AS_IT_IS, IN_SECONDS, SUMMED, HIGHEST, COUNTED };

/* The names are stored in checkpoints. */
static const struct {
    const char *name;
    const char *leaf;
    enum way way;
} table[FACT_COUNT] = {
    [FACT_ID] = {"id", "info.id"},
    [FACT_PATH] = {"path", "info.path"},
    [FACT_STATE] = {"state", "info.state"},
    [FACT_CLUSTER] = {"cluster", "info.cluster"},
    [FACT_CPU_LIST] = {"cpu_list", "cpu.list"},
    [FACT_SCHEDULER] = {"scheduler", "info.scheduler"},
    [FACT_ARRAY] = {"array", "info.array"},
    [FACT_NAME] = {"name", "info.name"},
    [FACT_USER] = {"user", "info.user"},
    [FACT_ACCOUNT] = {"account", "info.account"},
    [FACT_ACCOUNT_SOURCE] = {"account_source", "info.account_source"},
    [FACT_PARTITION] = {"partition", "info.partition"},
    [FACT_ENERGY_SOURCE] = {"energy_source", AGENT_METRIC("node.energy.source")},
    [FACT_START] = {"start_ns", "info.start", IN_SECONDS},
    [FACT_END] = {"end_ns", "info.end", IN_SECONDS},
    [FACT_COMPLETE] = {"complete", "info.complete"},
    [FACT_ATTEMPT] = {"attempt", "info.attempt"},
    [FACT_NODES] = {"nodes", "info.nodes"},
    [FACT_UID] = {"uid", "info.uid"},
    [FACT_EXIT_CODE] = {"exit_code", "info.exit_code"},
    [FACT_EXIT_SIGNAL] = {"exit_signal", "info.exit_signal"},
    [FACT_CPUS_GIVEN] = {"cpus_given", "info.cpus_allocated"},
    [FACT_CPUS_IN_SET] = {"cpus_in_set", "cpu.count"},
    [FACT_CPUS_IN_ROOT] = {"cpus_in_root", AGENT_METRIC("group.cpu.count")},
    [FACT_CPUS_IN_HOST] = {"cpus_in_host", "hinv.ncpu"},
    [FACT_GPUS_GIVEN] = {"gpus_allocated", "info.gpus_allocated"},
    [FACT_GPUS_LISTED] = {"gpus_listed", "gpu.uuid", COUNTED},
    [FACT_ENERGY_WHOLE_NODE] = {"energy_whole_node", AGENT_METRIC("node.energy.whole_node")},
    [FACT_ENERGY_ESTIMATE] = {"energy_estimate", "energy.estimate"},
    [FACT_ENERGY_FINAL] = {"energy_final", "energy.final"},
    [FACT_UPTIME] = {"uptime_ns", "kernel.all.uptime", IN_SECONDS},
    [FACT_LINGER] = {"linger_ns", AGENT_METRIC("agent.config.linger"), IN_SECONDS},
    [FACT_CPU] = {"cpu_ns", "cpu.usage"},
    [FACT_CPU_USER] = {"cpu_user_ns", "cpu.user"},
    [FACT_CPU_SYSTEM] = {"cpu_system_ns", "cpu.system"},
    [FACT_CPU_THROTTLED] = {"cpu_throttled_ns", "cpu.throttled.time"},
    [FACT_MEMORY_PEAK] = {"memory_peak_bytes", "memory.peak"},
    [FACT_MEMORY_NEEDED_PEAK] = {"memory_needed_peak_bytes", "memory.needed_peak"},
    [FACT_MEMORY_LIMIT] = {"memory_limit_bytes", "memory.limit"},
    [FACT_OOM_KILLS] = {"oom_kills", "memory.oom_kills"},
    [FACT_IO_READ] = {"io_read_bytes", "io.read_bytes"},
    [FACT_IO_WRITE] = {"io_write_bytes", "io.write_bytes"},
    [FACT_FS_READ] = {"fs_read_bytes", "fs.read_bytes"},
    [FACT_FS_WRITE] = {"fs_write_bytes", "fs.write_bytes"},
    [FACT_ENERGY] = {"energy_uj", "energy.total"},
    [FACT_ENERGY_MEASURED] = {"energy_measured_ns", "energy.measured"},
    [FACT_GPU_ENERGY] = {"gpu_energy_uj", "energy.gpu"},
    [FACT_GPU_BUSY] = {"gpu_busy_ns", "gpu.busy", SUMMED},
    [FACT_GPU_MEASURED] = {"gpu_measured_ns", "gpu.measured", SUMMED},
    [FACT_GPU_MEMORY_PEAK] = {"gpu_memory_peak_bytes", "gpu.memory.peak", HIGHEST},
};

void facts_init(struct facts *facts)
{
    *facts = (struct facts){0};
    for (size_t fact = 0; fact < FACT_COUNT; fact++)
        facts->numbers[fact] = UNKNOWN;
}

void facts_free(struct facts *facts)
{
    for (size_t fact = 0; fact < TEXT_FACT_COUNT; fact++)
        free(facts->texts[fact]);
    facts_init(facts);
}

enum fact facts_find(const char *leaf)
{
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        if (strcmp(table[fact].leaf, leaf) == 0)
            return fact;
    }
    return FACT_NONE;
}

const char *facts_name(enum fact fact)
{
    return table[fact].name;
}

const char *facts_leaf(enum fact fact)
{
    return table[fact].leaf;
}

static void set_text(struct facts *facts, enum fact fact, const char *text)
{
    if (text == NULL || (facts->texts[fact] != NULL && strcmp(facts->texts[fact], text) == 0))
        return;
    free(facts->texts[fact]);
    facts->texts[fact] = alloc_string(text);
}

/* Snapshots know how to read values, and what to make of one that is out of range. */
void facts_take(struct facts *facts, enum fact fact, struct datum datum, bool add)
{
    pmValueSet set = {.numval = 1, .valfmt = datum.format, .vlist = {*datum.value}};
    struct fetch_result one = {
        .series = &(struct metric_values){.values = &set,
                                          .type = datum.type,
                                          .units = {.dimTime = 1, .scaleTime = PM_TIME_SEC}},
        .series_count = 1};
    int instance = datum.value->inst;
    if (fact < TEXT_FACT_COUNT) {
        set_text(facts, fact, fetch_result_string(&one, 0, instance));
        return;
    }
    enum way way = table[fact].way;
    int64_t number = 1;
    if (way == IN_SECONDS)
        number = fetch_result_seconds_as_ns(&one, 0, instance);
    else if (way != COUNTED)
        number = fetch_result_integer(&one, 0, instance);

    int64_t *known = &facts->numbers[fact];
    if (!add || *known == UNKNOWN || (way == HIGHEST && number > *known))
        *known = number;
    else if (number != UNKNOWN && (way == SUMMED || way == COUNTED) &&
             __builtin_add_overflow(*known, number, known))
        *known = UNKNOWN;
}

void facts_copy(struct facts *facts, const struct facts *from, enum fact fact)
{
    if (fact < TEXT_FACT_COUNT)
        set_text(facts, fact, from->texts[fact]);
    else if (from->numbers[fact] != UNKNOWN)
        facts->numbers[fact] = from->numbers[fact];
}

void facts_fill_in(struct facts *facts, const struct facts *from)
{
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        if (fact < TEXT_FACT_COUNT ? facts->texts[fact] == NULL : facts->numbers[fact] == UNKNOWN)
            facts_copy(facts, from, fact);
    }
}

void facts_save(const struct facts *facts, json_t *object)
{
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        if (fact < TEXT_FACT_COUNT)
            object_set_text(object, table[fact].name, facts->texts[fact]);
        else
            object_set_integer(object, table[fact].name, facts->numbers[fact]);
    }
}

void facts_load(struct facts *facts, const json_t *object)
{
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        const json_t *value = json_object_get(object, table[fact].name);
        if (fact < TEXT_FACT_COUNT)
            set_text(facts, fact, json_string_value(value));
        else if (json_is_integer(value) && json_integer_value(value) >= 0)
            facts->numbers[fact] = json_integer_value(value);
    }
}
