#include "cgroup/files.h"

#include "common/alloc.h"

#include <sys/param.h>

/* Each row's list of keys is as long as it needs to be, and gets its terminator here. */
#define KEYS(...) ((const struct file_key[]){__VA_ARGS__, {0}})
#define V1(name, controller, parser, ...)                                                          \
    {                                                                                              \
        name, false, CONTROLLER_##controller, parse_##parser, KEYS(__VA_ARGS__)                    \
    }
#define V2(name, controller, parser, ...)                                                          \
    {                                                                                              \
        name, true, CONTROLLER_##controller, parse_##parser, KEYS(__VA_ARGS__)                     \
    }
#define KEY(key, field, unit)                                                                      \
    {                                                                                              \
        key, FIELD_##field, UNIT_##unit                                                            \
    }
#define ONLY(field, unit) KEY("", field, unit)

const struct cgroup_file cgroup_files[] = {
    V1("cpuacct.usage_percpu", CPUACCT, percpu, ONLY(PERCPU, PLAIN)),
    V1("cpuacct.usage", CPUACCT, numbers, ONLY(CPU_USAGE, PLAIN)),
    V1("cpuacct.stat", CPUACCT, keyed, KEY("user", CPU_USER, TICKS),
       KEY("system", CPU_SYSTEM, TICKS)),
    V1("memory.max_usage_in_bytes", MEMORY, numbers, ONLY(MEMORY_PEAK, PLAIN)),
    V1("memory.oom_control", MEMORY, keyed, KEY("oom_kill", OOM_KILLS, PLAIN)),
    V1("memory.failcnt", MEMORY, numbers, ONLY(MEMORY_FAILURES, PLAIN)),
    V1("memory.memsw.failcnt", MEMORY, numbers, ONLY(MEMSW_FAILURES, PLAIN)),
    V1("memory.memsw.usage_in_bytes", MEMORY, numbers, ONLY(MEMSW_USAGE, PLAIN)),
    V1("memory.usage_in_bytes", MEMORY, numbers, ONLY(MEMORY_USAGE, PLAIN)),
    V1("memory.stat", MEMORY, keyed, KEY("hierarchical_memory_limit", MEMORY_LIMIT, LIMIT),
       KEY("hierarchical_memsw_limit", MEMSW_LIMIT, LIMIT), KEY("total_cache", FILE, PLAIN),
       KEY("total_rss", ANON, PLAIN), KEY("total_shmem", SHMEM, PLAIN),
       KEY("total_mapped_file", MAPPED, PLAIN), KEY("total_pgfault", FAULTS, PLAIN),
       KEY("total_pgmajfault", MAJOR_FAULTS, PLAIN)),
    V1("cpu.stat", CPU, keyed, KEY("nr_throttled", THROTTLED_COUNT, PLAIN),
       KEY("throttled_time", THROTTLED_TIME, PLAIN)),
    V1("cpu.cfs_quota_us", CPU, numbers, ONLY(QUOTA_US, LIMIT)),
    V1("cpu.cfs_period_us", CPU, numbers, ONLY(PERIOD_US, PLAIN)),
    V1("cpuset.effective_cpus", CPUSET, cpu_list, ONLY(CPU_COUNT, PLAIN)),
    V1("blkio.throttle.io_service_bytes_recursive", IO, blkio_table, ONLY(IO_BYTES, PLAIN)),
    V1("blkio.throttle.io_serviced_recursive", IO, blkio_table, ONLY(IO_OPS, PLAIN)),
    V1("pids.current", PIDS, numbers, ONLY(PIDS, PLAIN)),

    V2("cpu.stat", CPUACCT, keyed, KEY("usage_usec", CPU_USAGE, MICROSECONDS),
       KEY("user_usec", CPU_USER, MICROSECONDS), KEY("system_usec", CPU_SYSTEM, MICROSECONDS),
       KEY("nr_throttled", THROTTLED_COUNT, PLAIN),
       KEY("throttled_usec", THROTTLED_TIME, MICROSECONDS)),
    V2("memory.peak", MEMORY, numbers, ONLY(MEMORY_PEAK, PLAIN)),
    V2("memory.events", MEMORY, keyed, KEY("max", LIMIT_HITS, PLAIN),
       KEY("oom_kill", OOM_KILLS, PLAIN)),
    V2("memory.current", MEMORY, numbers, ONLY(MEMORY_USAGE, PLAIN)),
    V2("memory.stat", MEMORY, keyed, KEY("anon", ANON, PLAIN), KEY("file", FILE, PLAIN),
       KEY("shmem", SHMEM, PLAIN), KEY("file_mapped", MAPPED, PLAIN), KEY("pgfault", FAULTS, PLAIN),
       KEY("pgmajfault", MAJOR_FAULTS, PLAIN)),
    V2("memory.max", MEMORY, numbers, ONLY(MEMORY_LIMIT, LIMIT)),
    V2("memory.swap.current", MEMORY, numbers, ONLY(SWAP_USAGE, PLAIN)),
    V2("memory.swap.max", MEMORY, numbers, ONLY(SWAP_LIMIT, LIMIT)),
    V2("cpu.max", CPU, numbers, ONLY(QUOTA_US, LIMIT), ONLY(PERIOD_US, PLAIN)),
    V2("cpuset.cpus.effective", CPUSET, cpu_list, ONLY(CPU_COUNT, PLAIN)),
    V2("io.stat", IO, io_stat, ONLY(IO_BYTES, PLAIN), ONLY(IO_OPS, PLAIN)),
    V2("pids.current", PIDS, numbers, ONLY(PIDS, PLAIN)),
    V2("cpu.pressure", CPUACCT, pressure, KEY("some", CPU_PRESSURE_SOME, PLAIN),
       KEY("full", CPU_PRESSURE_FULL, PLAIN)),
    V2("memory.pressure", CPUACCT, pressure, KEY("some", MEMORY_PRESSURE_SOME, PLAIN),
       KEY("full", MEMORY_PRESSURE_FULL, PLAIN)),
    V2("io.pressure", CPUACCT, pressure, KEY("some", IO_PRESSURE_SOME, PLAIN),
       KEY("full", IO_PRESSURE_FULL, PLAIN)),
    V2("cgroup.events", CPUACCT, keyed, KEY("populated", POPULATED, PLAIN)),
};

const size_t cgroup_file_count = COUNT_OF(cgroup_files);
_Static_assert(COUNT_OF(cgroup_files) <= MAX_CGROUP_FILES, "raise MAX_CGROUP_FILES");

static bool sum(uint64_t left, uint64_t right, uint64_t *result)
{
    return !__builtin_add_overflow(left, right, result);
}

/* The two are not read in one instant, so the smaller can come out larger. */
static bool difference(uint64_t left, uint64_t right, uint64_t *result)
{
    *result = left == UNLIMITED ? UNLIMITED : left - MIN(left, right);
    return true;
}

static bool millionths(uint64_t left, uint64_t right, uint64_t *result)
{
    uint64_t scaled = 0;
    bool unlimited = right == 0 || __builtin_mul_overflow(left, UINT64_C(1000000), &scaled);
    *result = unlimited ? UNLIMITED : scaled / right;
    return true;
}

static const struct derivation {
    bool (*apply)(uint64_t left, uint64_t right, uint64_t *result); /* false on overflow */
    enum field result;
    enum field left;
    enum field right;
    bool v1_only;
    bool right_optional;
} derivations[] = {
    {difference, FIELD_CACHE, FIELD_FILE, FIELD_SHMEM, false, false},
    {sum, FIELD_NEEDED, FIELD_ANON, FIELD_SHMEM, false, false},
    {difference, FIELD_MINOR_FAULTS, FIELD_FAULTS, FIELD_MAJOR_FAULTS, false, false},
    {millionths, FIELD_CPU_QUOTA, FIELD_QUOTA_US, FIELD_PERIOD_US, false, false},
    {difference, FIELD_SWAP_USAGE, FIELD_MEMSW_USAGE, FIELD_MEMORY_USAGE, true, false},
    {difference, FIELD_SWAP_LIMIT, FIELD_MEMSW_LIMIT, FIELD_MEMORY_LIMIT, true, false},
    /* A charge that fails against memory plus swap is not tried against memory alone. */
    {sum, FIELD_LIMIT_HITS, FIELD_MEMORY_FAILURES, FIELD_MEMSW_FAILURES, true, true},
};

field_set fields_with_operands(field_set wanted, bool memory_is_v1)
{
    for (size_t i = 0; i < COUNT_OF(derivations); i++) {
        const struct derivation *rule = &derivations[i];
        if ((wanted & FIELD_BIT(rule->result)) != 0 && (memory_is_v1 || !rule->v1_only))
            wanted |= FIELD_BIT(rule->left) | FIELD_BIT(rule->right);
    }
    return wanted;
}

void fields_derive(field_set wanted, struct sample *sample)
{
    for (size_t i = 0; i < COUNT_OF(derivations); i++) {
        const struct derivation *rule = &derivations[i];
        field_set result = FIELD_BIT(rule->result);
        field_set left = FIELD_BIT(rule->left);
        field_set right = FIELD_BIT(rule->right);
        if ((wanted & result) == 0 || (wanted & left) == 0)
            continue;

        bool has_right = (sample->found & right) != 0;
        if ((sample->failed & (left | right)) != 0) {
            sample->failed |= result;
        } else if ((sample->interrupted & (left | right)) != 0) {
            sample->interrupted |= result;
        } else if ((sample->found & left) != 0 && (has_right || rule->right_optional)) {
            bool fits =
                rule->apply(sample->values[rule->left], has_right ? sample->values[rule->right] : 0,
                            &sample->values[rule->result]);
            *(fits ? &sample->found : &sample->failed) |= result;
        }
    }
}
