#include "agent/cgroup/files.h"

#include "agent/cgroup/cpus.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <sys/param.h>
#include <unistd.h>

/* v1 shows no limit as the last whole page below 2^63, which depends on the page size. */
#define MIN_UNLIMITED (UINT64_C(1) << 62)

static bool at_word_end(const char *cursor)
{
    return *cursor == ' ' || *cursor == '\n' || *cursor == '\0';
}

static bool scan_value(const char **cursor, enum file_unit unit, uint64_t *value)
{
    static uint64_t tick_ns;
    if (unit == UNIT_LIMIT && (scan_literal(cursor, "max") || scan_literal(cursor, "-1"))) {
        *value = UNLIMITED;
        return at_word_end(*cursor);
    }
    if (!scan_number(cursor, value) || !at_word_end(*cursor))
        return false;

    switch (unit) {
    case UNIT_MICROSECONDS:
        return !__builtin_mul_overflow(*value, (uint64_t)MICROSECOND, value);
    case UNIT_TICKS:
        if (tick_ns == 0)
            tick_ns = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
        return !__builtin_mul_overflow(*value, tick_ns, value);
    case UNIT_LIMIT:
        if (*value >= MIN_UNLIMITED)
            *value = UNLIMITED;
        return true;
    case UNIT_PLAIN:
        break;
    }
    return true;
}

static void mark_fields(struct sample *sample, field_set fields, bool well_formed)
{
    *(well_formed ? &sample->found : &sample->failed) |= fields;
}

static void store(struct sample *sample, enum field field, field_set wanted, bool well_formed,
                  uint64_t value)
{
    mark_fields(sample, FIELD_BIT(field) & wanted, well_formed);
    if (well_formed && (wanted & FIELD_BIT(field)) != 0)
        sample->values[field] = value;
}

static field_set fields_of(const struct file_key *keys)
{
    field_set fields = 0;
    for (; keys->key != NULL; keys++)
        fields |= FIELD_BIT(keys->field);
    return fields;
}

void parse_numbers(const char *text, const struct file_key *keys, field_set wanted,
                   struct sample *sample)
{
    bool well_formed = true;
    for (; keys->key != NULL; keys++) {
        uint64_t value = 0;
        scan_spaces(&text);
        well_formed = well_formed && scan_value(&text, keys->unit, &value) &&
                      (keys[1].key != NULL || scan_at_line_end(text));
        store(sample, keys->field, wanted, well_formed, value);
    }
}

/* What follows the key on the line that it starts, or null. */
static const char *find_key(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = strstr(text, key); at != NULL; at = strstr(at + length, key)) {
        if ((at == text || at[-1] == '\n') && at_word_end(at + length))
            return at + length;
    }
    return NULL;
}

/* Keys come and go with kernel versions, but a file of this format starts with some pair. */
static bool starts_with_pair(const char *text)
{
    uint64_t value = 0;
    text += strcspn(text, " \n");
    scan_spaces(&text);
    return scan_number(&text, &value) && scan_at_line_end(text);
}

void parse_keyed(const char *text, const struct file_key *keys, field_set wanted,
                 struct sample *sample)
{
    for (; keys->key != NULL; keys++) {
        if ((wanted & FIELD_BIT(keys->field)) == 0)
            continue;
        const char *at = find_key(text, keys->key);
        if (at == NULL) {
            if (!starts_with_pair(text))
                sample->failed |= FIELD_BIT(keys->field);
            continue;
        }
        uint64_t value = 0;
        scan_spaces(&at);
        bool well_formed = scan_value(&at, keys->unit, &value) && scan_at_line_end(at);
        store(sample, keys->field, wanted, well_formed, value);
    }
}

void parse_pressure(const char *text, const struct file_key *keys, field_set wanted,
                    struct sample *sample)
{
    if (find_key(text, "some") == NULL) {
        sample->failed |= fields_of(keys) & wanted;
        return;
    }
    for (; keys->key != NULL; keys++) {
        const char *line = find_key(text, keys->key);
        if (line == NULL)
            continue; /* cpu.pressure has no "full" before Linux 5.13 */
        const char *at = strstr(line, " total=");
        uint64_t value = 0;
        bool well_formed = at != NULL && at < scan_next_line(line) &&
                           scan_literal(&at, " total=") && scan_value(&at, keys->unit, &value);
        store(sample, keys->field, wanted, well_formed, value);
    }
}

void parse_percpu(const char *text, const struct file_key *keys, field_set wanted,
                  struct sample *sample)
{
    (void)keys;
    uint64_t sum = 0;
    for (uint32_t cpu = 0; !scan_at_line_end(text); cpu++) {
        uint64_t ns = 0;
        scan_spaces(&text);
        if (cpu == MAX_CPUS || !scan_value(&text, UNIT_PLAIN, &ns) ||
            __builtin_add_overflow(sum, ns, &sum)) {
            sample->failed |= FIELDS(PERCPU);
            return;
        }
        cpu_times_add(&sample->percpu, cpu, ns);
    }
    sample->found |= FIELDS(PERCPU);
    /* Saves reading cpuacct.usage, and the parts then add up to the total exactly. */
    store(sample, FIELD_CPU_USAGE, wanted, true, sum);
}

void parse_cpu_list(const char *text, const struct file_key *keys, field_set wanted,
                    struct sample *sample)
{
    if (scan_at_line_end(text))
        return; /* a v1 cpuset starts with no CPUs */
    uint32_t count = cpu_list_count(text);
    store(sample, keys->field, wanted, count > 0, count);
    text_append_bytes(&sample->cpu_list, text, strcspn(text, " \n"));
}

static bool scan_device(const char **cursor, uint32_t *device)
{
    uint32_t major = 0;
    uint32_t minor = 0;
    if (!scan_number32(cursor, &major) || !scan_literal(cursor, ":") ||
        !scan_number32(cursor, &minor) || major >= 1U << 12 || minor >= 1U << 20)
        return false;
    *device = major << 20 | minor;
    return at_word_end(*cursor);
}

static bool parse_io_stat_line(const char *line, struct io_table *io)
{
    static const char *const names[IO_COUNTER_COUNT] = {"rbytes=", "wbytes=", "rios=", "wios="};
    uint32_t device = 0;
    if (!scan_device(&line, &device))
        return false;
    for (scan_spaces(&line); !scan_at_line_end(line); scan_spaces(&line)) {
        /* Some kernels start the next device on the line of one that has no figures. */
        const char *word = line;
        if (scan_device(&word, &device)) {
            line = word;
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (scan_literal(&line, names[i]) &&
                !scan_value(&line, UNIT_PLAIN, &io_table_row(io, device)->counters[i]))
                return false;
        }
        line += strcspn(line, " \n");
    }
    return true;
}

void parse_io_stat(const char *text, const struct file_key *keys, field_set wanted,
                   struct sample *sample)
{
    bool well_formed = true;
    for (; *text != '\0' && well_formed; text = scan_next_line(text))
        well_formed = scan_at_line_end(text) || parse_io_stat_line(text, &sample->io);
    mark_fields(sample, fields_of(keys) & wanted, well_formed);
}

static bool parse_blkio_line(const char *line, enum io_counter reads, struct io_table *io)
{
    uint32_t device = 0;
    if (scan_literal(&line, "Total "))
        return true;
    if (!scan_device(&line, &device))
        return false;
    bool is_write = scan_literal(&line, " Write ");
    if (!is_write && !scan_literal(&line, " Read "))
        return true;
    uint64_t *counter = &io_table_row(io, device)->counters[is_write ? reads + 1 : reads];
    return scan_value(&line, UNIT_PLAIN, counter);
}

void parse_blkio_table(const char *text, const struct file_key *keys, field_set wanted,
                       struct sample *sample)
{
    enum io_counter reads = keys->field == FIELD_IO_BYTES ? IO_READ_BYTES : IO_READ_OPS;
    bool well_formed = true;
    for (; *text != '\0' && well_formed; text = scan_next_line(text))
        well_formed = parse_blkio_line(text, reads, &sample->io);
    mark_fields(sample, fields_of(keys) & wanted, well_formed);
}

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
    V1("memory.limit_in_bytes", MEMORY, numbers, ONLY(OWN_MEMORY_LIMIT, LIMIT)),
    V1("memory.stat", MEMORY, keyed, KEY("hierarchical_memory_limit", MEMORY_LIMIT, LIMIT),
       KEY("hierarchical_memsw_limit", MEMSW_LIMIT, LIMIT), KEY("total_cache", FILE, PLAIN),
       KEY("total_rss", ANON, PLAIN), KEY("total_shmem", SHMEM, PLAIN),
       KEY("total_mapped_file", MAPPED, PLAIN), KEY("total_pgfault", FAULTS, PLAIN),
       KEY("total_pgmajfault", MAJOR_FAULTS, PLAIN), KEY("total_active_file", ACTIVE_FILE, PLAIN),
       KEY("total_inactive_file", INACTIVE_FILE, PLAIN), KEY("total_pgpgout", UNCHARGES, PLAIN)),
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
    V2("memory.events", MEMORY, keyed, KEY("high", HIGH_HITS, PLAIN), KEY("max", LIMIT_HITS, PLAIN),
       KEY("oom_kill", OOM_KILLS, PLAIN)),
    V2("memory.current", MEMORY, numbers, ONLY(MEMORY_USAGE, PLAIN)),
    V2("memory.stat", MEMORY, keyed, KEY("anon", ANON, PLAIN), KEY("file", FILE, PLAIN),
       KEY("shmem", SHMEM, PLAIN), KEY("file_mapped", MAPPED, PLAIN), KEY("pgfault", FAULTS, PLAIN),
       KEY("pgmajfault", MAJOR_FAULTS, PLAIN), KEY("active_file", ACTIVE_FILE, PLAIN),
       KEY("hugetlb", HUGETLB, PLAIN), KEY("swapcached", SWAP_CACHED, PLAIN),
       KEY("slab_reclaimable", RECLAIMABLE_SLAB, PLAIN), KEY("thp_fault_alloc", HUGE_FAULTS, PLAIN),
       KEY("pgsteal", RECLAIMED_PAGES, PLAIN)),
    V2("memory.max", MEMORY, numbers, ONLY(MEMORY_LIMIT, LIMIT)),
    V2("memory.high", MEMORY, numbers, ONLY(MEMORY_HIGH, LIMIT)),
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
    bool if_absent; /* the file may have the result itself */
} derivations[] = {
    /* Old kernels have no shmem key on v1. Shared memory is in the cache, but on neither list. */
    {sum, FIELD_FILE_LISTS, FIELD_ACTIVE_FILE, FIELD_INACTIVE_FILE, true, false},
    {difference, FIELD_SHMEM, FIELD_FILE, FIELD_FILE_LISTS, true, false, .if_absent = true},
    {difference, FIELD_CACHE, FIELD_FILE, FIELD_SHMEM, false, false},
    {sum, FIELD_NEEDED, FIELD_ANON, FIELD_SHMEM, false, false},
    /* memory.stat has this key from Linux 6.13, and only if huge pages are charged. */
    {sum, FIELD_NEEDED, FIELD_NEEDED, FIELD_HUGETLB, false, true},
    {difference, FIELD_MINOR_FAULTS, FIELD_FAULTS, FIELD_MAJOR_FAULTS, false, false},
    {millionths, FIELD_CPU_QUOTA, FIELD_QUOTA_US, FIELD_PERIOD_US, false, false},
    {difference, FIELD_SWAP_USAGE, FIELD_MEMSW_USAGE, FIELD_MEMORY_USAGE, true, false},
    {difference, FIELD_SWAP_LIMIT, FIELD_MEMSW_LIMIT, FIELD_MEMORY_LIMIT, true, false},
    /* A charge that fails against memory plus swap is not tried against memory alone. */
    {sum, FIELD_LIMIT_HITS, FIELD_MEMORY_FAILURES, FIELD_MEMSW_FAILURES, true, true},
};

field_set fields_with_operands(field_set wanted, bool memory_is_v1)
{
    /* Backwards, since an operand may be the result of an earlier rule. */
    for (size_t i = COUNT_OF(derivations); i > 0; i--) {
        const struct derivation *rule = &derivations[i - 1];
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
        if ((wanted & result) == 0 || (wanted & left) == 0 ||
            (rule->if_absent && ((sample->found | sample->failed) & result) != 0))
            continue;

        bool has_right = (sample->found & right) != 0;
        if ((sample->failed & (left | right)) != 0) {
            sample->found &= ~result;
            sample->failed |= result;
        } else if ((sample->interrupted & (left | right)) != 0) {
            sample->interrupted |= result;
        } else if ((sample->found & left) != 0 && (has_right || rule->right_optional)) {
            bool fits =
                rule->apply(sample->values[rule->left], has_right ? sample->values[rule->right] : 0,
                            &sample->values[rule->result]);
            sample->found &= ~result;
            mark_fields(sample, result, fits);
        }
    }
}
