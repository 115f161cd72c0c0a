#include "jobs/page/measures.h"

#include "common/alloc.h"
#include "jobs/source.h"

#define JOB(name) AGENT_METRIC("job." name)
#define NODE(name) AGENT_METRIC("node." name)
#define PER_MICRO 1e-6

const struct measure measures[] = {
    {"cpu", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.usage")}},
    {"cpu_system", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.system")}},
    {"cpu_throttled", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.throttled.time")}},
    {"frequency", TRACK_GAUGE, SCOPE_JOB_CPUS, JOIN_MEAN, {"hinv.cpu.clock"}},

    {"memory_needed", TRACK_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.needed")}},
    {"memory_peak", TRACK_LEVEL, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.needed_peak")}},
    {"memory_usage", TRACK_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.usage")}},
    {"memory_swap", TRACK_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.swap.usage")}},

    {"pressure_cpu", TRACK_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.cpu.some")}},
    {"pressure_memory", TRACK_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.memory.some")}},
    {"pressure_io", TRACK_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.io.some")}},

    {"fs_read", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("fs.read_bytes")}},
    {"fs_write", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("fs.write_bytes")}},
    {"io_read", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("io.read_bytes")}},
    {"io_write", TRACK_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("io.write_bytes")}},

    {"power",
     TRACK_COUNTER,
     SCOPE_JOB,
     JOIN_SUM,
     {JOB("energy.total")},
     JOB("energy.measured"),
     PER_MICRO},
    {"node_power", TRACK_GAUGE, SCOPE_NODE, JOIN_SUM, {NODE("power.total")}},
    {"sensor", TRACK_GAUGE, SCOPE_EACH_SENSOR, JOIN_SUM, {NODE("power.sensor")}},

    {"gpu_busy", TRACK_COUNTER, SCOPE_EACH_PART, JOIN_MEAN, {JOB("gpu.busy")}, JOB("gpu.measured")},
    {"gpu_throttled",
     TRACK_COUNTER,
     SCOPE_EACH_PART,
     JOIN_MEAN,
     {JOB("gpu.throttled")},
     JOB("gpu.measured")},
    {"gpu_memory", TRACK_GAUGE, SCOPE_EACH_PART, JOIN_HIGHEST, {JOB("gpu.memory.used")}},
    {"gpu_power", TRACK_GAUGE, SCOPE_EACH_PART, JOIN_SUM, {JOB("gpu.power")}},
    {"gpu_clock", TRACK_GAUGE, SCOPE_EACH_PART, JOIN_MEAN, {JOB("gpu.clock.sm")}},
    {"gpu_temperature", TRACK_GAUGE, SCOPE_EACH_PART, JOIN_HIGHEST, {JOB("gpu.temperature")}},

    {"node_cpu",
     TRACK_COUNTER,
     SCOPE_NODE,
     JOIN_SUM,
     {"kernel.all.cpu.user", "kernel.all.cpu.nice", "kernel.all.cpu.sys"}},
    {"node_cpus", TRACK_LEVEL, SCOPE_NODE, JOIN_SUM, {"hinv.ncpu"}},
    {"node_memory", TRACK_LEVEL, SCOPE_NODE, JOIN_MEAN, {"mem.physmem"}},
    {"node_memory_available", TRACK_GAUGE, SCOPE_NODE, JOIN_MEAN, {"mem.util.available"}},
    {"node_disk_read", TRACK_COUNTER, SCOPE_NODE, JOIN_SUM, {"disk.all.read_bytes"}},
    {"node_disk_write", TRACK_COUNTER, SCOPE_NODE, JOIN_SUM, {"disk.all.write_bytes"}},
    {"node_network_in", TRACK_COUNTER, SCOPE_NODE, JOIN_SUM, {"network.all.in.bytes"}},
    {"node_network_out", TRACK_COUNTER, SCOPE_NODE, JOIN_SUM, {"network.all.out.bytes"}},

    {"cpus_allocated", TRACK_LEVEL, SCOPE_FACT, JOIN_SUM},
    {"memory_limit_bytes", TRACK_LEVEL, SCOPE_FACT, JOIN_HIGHEST},
    {"power_mean_w", TRACK_LEVEL, SCOPE_FACT, JOIN_SUM},
};

const size_t measure_count = COUNT_OF(measures);
