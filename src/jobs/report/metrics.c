#include "jobs/report/metrics.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"
#include "jobs/output/writer.h"

enum kind { INTEGER, TEXT, TIME, FLAG, MICROSECONDS, PER_CPU };

#define NODE(name, field, kind)                                                                    \
    {                                                                                              \
        TREE_NODE, name, field, kind                                                               \
    }
#define JOB(leaf, field, kind)                                                                     \
    {                                                                                              \
        TREE_JOB, AGENT_METRIC("job." leaf), field, kind                                           \
    }
#define STEP(leaf, field, kind)                                                                    \
    {                                                                                              \
        TREE_STEP, AGENT_METRIC("step." leaf), field, kind                                         \
    }
#define BOTH(leaf, field, kind) JOB(leaf, field, kind), STEP(leaf, field, kind)
#define GPU(leaf, field, kind)                                                                     \
    {                                                                                              \
        TREE_GPU, AGENT_METRIC("job.gpu." leaf), field, kind                                       \
    }

/* Fields that are not the ledger's are for collection.c alone. */
static const struct row {
    enum tree tree;
    const char *name;
    const char *field;
    enum kind kind;
} rows[] = {
    NODE(AGENT_METRIC("node.mode"), "mode", TEXT),
    NODE("pmcd.hostname", "host", TEXT),
    NODE("hinv.ncpu", "cpus", INTEGER),
    NODE(AGENT_METRIC("group.cpu.count"), "root_cpus", INTEGER),
    NODE(AGENT_METRIC("node.energy.source"), "energy_source", TEXT),
    NODE(AGENT_METRIC("node.energy.whole_node"), "energy_whole_node", FLAG),

    JOB("info.id", "job", TEXT),
    STEP("info.id", "step", TEXT),
    JOB("info.cluster", "cluster", TEXT),
    JOB("info.scheduler", "scheduler", TEXT),
    JOB("info.attempt", "attempt", INTEGER),
    JOB("info.array", "array", TEXT),
    JOB("info.name", "name", TEXT),
    JOB("info.nodes", "nodes", INTEGER),
    JOB("info.uid", "uid", INTEGER),
    JOB("info.user", "user", TEXT),
    JOB("info.account", "account", TEXT),
    JOB("info.account_source", "account_source", TEXT),
    JOB("info.partition", "partition", TEXT),
    BOTH("info.state", "state", TEXT),
    BOTH("info.start", "start", TIME),
    BOTH("info.end", "end", TIME),
    BOTH("info.complete", "complete", FLAG),
    JOB("info.exit_code", "exit_code", INTEGER),
    JOB("info.exit_signal", "exit_signal", INTEGER),
    JOB("info.cpus_allocated", "cpus_allocated", INTEGER),
    JOB("info.gpus_allocated", "gpus_allocated", INTEGER),
    BOTH("cpu.count", "cpus_in_set", INTEGER),
    BOTH("cpu.usage", "cpu_ns", INTEGER),
    BOTH("cpu.user", "cpu_user_ns", INTEGER),
    BOTH("cpu.system", "cpu_system_ns", INTEGER),
    BOTH("cpu.throttled.time", "cpu_throttled_ns", INTEGER),
    JOB("cpu.usage_percpu", "percpu_ns", PER_CPU),
    JOB("pressure.cpu.some", "cpu_pressure_ns", MICROSECONDS),
    BOTH("memory.peak", "memory_peak_bytes", INTEGER),
    BOTH("memory.needed_peak", "memory_needed_peak_bytes", INTEGER),
    BOTH("memory.limit", "memory_limit_bytes", INTEGER),
    BOTH("memory.oom_kills", "oom_kills", INTEGER),
    BOTH("io.read_bytes", "io_read_bytes", INTEGER),
    BOTH("io.write_bytes", "io_write_bytes", INTEGER),
    JOB("fs.read_bytes", "fs_read_bytes", INTEGER),
    JOB("fs.write_bytes", "fs_write_bytes", INTEGER),
    JOB("energy.total", "energy_uj", INTEGER),
    JOB("energy.measured", "energy_measured_ns", INTEGER),
    JOB("energy.estimate", "energy_estimate", FLAG),
    JOB("energy.gpu", "gpu_energy_uj", INTEGER),

    GPU("uuid", "uuid", TEXT),
    GPU("model", "model", TEXT),
    GPU("shared", "gpu_shared", FLAG),
    GPU("busy", "gpu_busy_ns", INTEGER),
    GPU("measured", "gpu_measured_ns", INTEGER),
    GPU("throttled", "gpu_throttled_ns", INTEGER),
    GPU("energy", "gpu_energy_uj", INTEGER),
    GPU("memory.peak", "gpu_memory_peak_bytes", INTEGER),
    GPU("memory.total", "gpu_memory_total_bytes", INTEGER),
    GPU("ecc.corrected", "gpu_ecc_corrected", INTEGER),
    GPU("ecc.uncorrected", "gpu_ecc_uncorrected", INTEGER),
};

_Static_assert(COUNT_OF(rows) <= MAX_METRICS, "MOST_METRICS is too low");

size_t metrics_count(void)
{
    return COUNT_OF(rows);
}

const struct wanted *metrics_wanted(void)
{
    static struct wanted wanted[COUNT_OF(rows)];
    if (wanted[0].name != NULL)
        return wanted;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        wanted[i].name = rows[i].name;
        wanted[i].only_instance = strcmp(rows[i].field, "root_cpus") == 0 ? "/" : NULL;
        wanted[i].with_instance_names =
            scan_ends_with(rows[i].name, ".info.id") || scan_ends_with(rows[i].name, ".uuid");
    }
    return wanted;
}

enum tree metrics_tree(size_t metric)
{
    return rows[metric].tree;
}

/* "0:706770162,3:1200" */
static void set_per_cpu(json_t *record, const char *field, const char *pairs)
{
    json_t *times = object_new();
    uint32_t cpu = 0;
    uint64_t ns = 0;
    while (scan_number32(&pairs, &cpu) && scan_literal(&pairs, ":") && scan_number(&pairs, &ns)) {
        char key[16];
        snprintf(key, sizeof key, "%u", cpu);
        object_set_integer(times, key, (int64_t)ns);
        scan_literal(&pairs, ",");
    }
    if (*pairs == '\0')
        json_object_set(record, field, times);
    json_decref(times);
}

bool metrics_store(size_t metric, const struct fetch_result *fetched, int instance, json_t *record)
{
    const struct row *row = &rows[metric];
    const char *text = fetch_result_string(fetched, metric, instance);
    int64_t number = row->kind == TIME ? fetch_result_seconds_as_ns(fetched, metric, instance)
                                       : fetch_result_integer(fetched, metric, instance);
    if (row->kind == TEXT)
        object_set_text(record, row->field, text);
    else if (row->kind == PER_CPU && text != NULL)
        set_per_cpu(record, row->field, text);
    else if (row->kind == TIME)
        object_set_time(record, row->field, number);
    else if (row->kind == FLAG && number != UNKNOWN)
        json_object_set_new(record, row->field, json_boolean(number != 0));
    else if (row->kind == MICROSECONDS && number < INT64_MAX / MICROSECOND)
        object_set_integer(record, row->field, number * MICROSECOND);
    else if (row->kind == INTEGER)
        object_set_integer(record, row->field, number);
    return json_object_get(record, row->field) != NULL;
}
