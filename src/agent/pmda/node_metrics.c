/* What was found on this node. */
#include "agent/cgroup/hierarchy.h"
#include "agent/pmda/metric.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/totals.h"
#include "common/file.h"

#include <sys/param.h>

static bool get_mode(const struct query *query, pmAtomValue *value)
{
    return value_string(value, hierarchies_mode(&query->tracker->hierarchies));
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool get_controllers(const struct query *query, pmAtomValue *value)
{
    const struct hierarchies *hierarchies = &query->tracker->hierarchies;
    struct text all = {0};
    for (hierarchy_set rest = hierarchies->mounted; rest != 0; rest &= rest - 1)
        text_append_format(&all, "%s,", hierarchies->items[hierarchy_first(rest)].controllers);

    char **words = alloc_zeroed(all.length + 1, sizeof *words);
    size_t count = 0;
    for (char *rest = all.data; rest != NULL;)
        words[count++] = strsep(&rest, ",");
    qsort(words, count, sizeof *words, compare_words);
    for (size_t i = 0; i < count; i++) {
        if (words[i][0] == '\0' || strchr(words[i], '=') != NULL ||
            text_list_has(text_string(query->scratch), words[i]))
            continue;
        text_append(query->scratch, query->scratch->length > 0 ? "," : "");
        text_append_printable(query->scratch, words[i]);
    }
    free(words);
    text_free(&all);
    return value_string(value, text_string(query->scratch));
}

static bool get_schedulers(const struct query *query, pmAtomValue *value)
{
    const struct watch_node *root = query->tracker->tree.root;
    struct text *names = query->scratch;
    for (const struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        const struct batch_place *place = &group_of(node)->place;
        if (!batch_is_structural(place) ||
            text_list_has(text_string(names), place->scheduler->name))
            continue;
        text_append(names, names->length > 0 ? "," : "");
        text_append_printable(names, place->scheduler->name);
    }
    return value_string(value, text_string(names));
}

static bool get_hooks(const struct query *query, pmAtomValue *value)
{
    value->ul = job_details_hooks_have_run(query->tracker) ? 1 : 0;
    return true;
}

static bool get_privacy(const struct query *query, pmAtomValue *value)
{
    const char *privacy = site_policy_privacy(query->tracker);
    return privacy != NULL && value_string(value, privacy);
}

/* With pressure accounting off, some kernels have the file and refuse to read it. */
static bool get_pressure(const struct query *query, pmAtomValue *value)
{
    const struct hierarchies *hierarchies = &query->tracker->hierarchies;
    if ((hierarchies->mounted & hierarchies->unified) == 0)
        return false;
    char *path = alloc_format("%s/proc/pressure/cpu", query->tracker->config->root);
    bool is_on = file_read(path, 1, query->scratch) == 0;
    free(path);
    return value_flag(is_on, value);
}

static bool get_escaped(const struct query *query, pmAtomValue *value)
{
    value->ull = query->instance->number;
    return true;
}

static const struct hierarchy *mount_of(const struct query *query)
{
    return &query->tracker->hierarchies.items[query->instance->number];
}

static bool get_mount_path(const struct query *query, pmAtomValue *value)
{
    return value_printable(query, value, mount_of(query)->point);
}

static bool get_mount_version(const struct query *query, pmAtomValue *value)
{
    value->ul = mount_of(query)->unified ? 2 : 1;
    return true;
}

static bool get_mount_controllers(const struct query *query, pmAtomValue *value)
{
    return value_printable(query, value, mount_of(query)->controllers);
}

static bool get_mount_subtree(const struct query *query, pmAtomValue *value)
{
    const char *subtree = mount_of(query)->subtree;
    return value_printable(query, value, subtree[0] != '\0' ? subtree : "/");
}

static bool get_total(const struct query *query, pmAtomValue *value)
{
    uint64_t sum = 0;
    bool known = totals_get(query->tracker, query->argument, &sum);
    value->ull = sum;
    return known;
}

/* the argument is an offset in struct node_energy */
static bool value_node_energy(const struct query *query, pmAtomValue *value)
{
    memcpy(&value->ull, (const char *)&query->tracker->energy + query->argument, sizeof value->ull);
    return node_has_energy(&query->tracker->readings->node);
}

static bool value_node_source(const struct query *query, pmAtomValue *value)
{
    const char *source = query->tracker->readings->node.source;
    return source != NULL && value_string(value, source);
}

static bool value_node_is_whole(const struct query *query, pmAtomValue *value)
{
    const struct node_power *node = &query->tracker->readings->node;
    return node->source != NULL && value_flag(node->whole_node, value);
}

static bool value_node_power(const struct query *query, pmAtomValue *value)
{
    const struct readings *readings = query->tracker->readings;
    int64_t power_uw = readings->node.power_uw;
    if (readings->node.source == NULL || power_uw == NO_READING)
        return false;
    for (size_t i = 0; !readings->node.includes_gpus && i < readings->gpu_count; i++)
        power_uw += MAX(readings->gpus[i].power_uw, 0);
    return value_watts(power_uw, value);
}

/* The GPUs are numbered on from the other sensors. */
static struct power_sensor sensor_of(const struct query *query)
{
    const struct readings *readings = query->tracker->readings;
    size_t position = query->instance->number;
    if (position < readings->sensor_count)
        return readings->sensors[position];
    const struct gpu *gpu = &readings->gpus[position - readings->sensor_count];
    return (struct power_sensor){.power_uw = gpu->power_uw, .energy_uj = gpu->energy_uj};
}

static bool value_sensor_energy(const struct query *query, pmAtomValue *value)
{
    return value_reading(sensor_of(query).energy_uj, value);
}

static bool value_sensor_power(const struct query *query, pmAtomValue *value)
{
    return value_watts(sensor_of(query).power_uw, value);
}

static bool value_source_state(const struct query *query, pmAtomValue *value)
{
    static const char *const names[] = {[SOURCE_OFF] = "off",
                                        [SOURCE_STARTING] = "starting",
                                        [SOURCE_ABSENT] = "absent",
                                        [SOURCE_WORKING] = "working",
                                        [SOURCE_FAILING] = "failing"};
    return value_string(value,
                        names[query->tracker->readings->sources[query->instance->number].state]);
}

static bool value_source_problem(const struct query *query, pmAtomValue *value)
{
    const char *problem = query->tracker->readings->sources[query->instance->number].problem;
    return problem[0] != '\0' && value_printable(query, value, problem);
}

static bool value_source_failures(const struct query *query, pmAtomValue *value)
{
    value->ull = query->tracker->readings->sources[query->instance->number].failures;
    return true;
}

#define TOTAL(total, needs) get_total, TOTAL_##total, (needs)
#define ENERGY(member) &kind_microjoules, value_node_energy, offsetof(struct node_energy, member)
#define COUNTER_HELP "Since the agent started, with the jobs that have ended."
#define FS_IO_HELP                                                                                 \
    COUNTER_HELP "\nA job that is older than the agent may count only from the first fetch."

const struct metric node_metrics[] = {
    {"mode", 0, &kind_identity, get_mode, .summary = "legacy, hybrid, unified or none",
     .help = "legacy: cgroup v1 only. hybrid: v1 controllers beside a v2 mount. unified: v2."},
    {"controllers", 1, &kind_identity, get_controllers,
     .summary = "The controllers of all mounts, separated by commas"},
    {"schedulers", 2, &kind_identity, get_schedulers,
     .summary = "The schedulers that have a cgroup tree here, separated by commas"},
    {"hooks", 3, &kind_number, get_hooks,
     .summary = "1 if the Prolog or Epilog hook has run since boot"},
    {"privacy", 4, &kind_text, get_privacy, .summary = "off, or why jobs are private on this node",
     .help =
         "setting: [agent] private. PrivateData: in slurm.conf. hidepid: on /proc. spool: the\n"
         "spool is marked as private. unreadable: slurm.conf may not be read. Only its owner,\n"
         "root, admin_group and the recorder then learn whose a job is, and what it is called."},
    {"pressure", 5, &kind_number, get_pressure,
     .summary = "1 if the kernel accounts for pressure stalls, 0 if not",
     .help = "No value without a cgroup v2 mount, where no job could have such figures."},
    {"mount.path", 10, &kind_identity, get_mount_path, .serial = SERIAL_MOUNT,
     .summary = "The mount point, as the host sees it"},
    {"mount.version", 11, &kind_number, get_mount_version, .serial = SERIAL_MOUNT,
     .summary = "The mount's cgroup version, 1 or 2"},
    {"mount.controllers", 12, &kind_identity, get_mount_controllers, .serial = SERIAL_MOUNT,
     .summary = "The mount's controllers, separated by commas"},
    {"mount.subtree", 13, &kind_identity, get_mount_subtree, .serial = SERIAL_MOUNT,
     .summary = "The cgroup at the mount point; / unless only a subtree is mounted"},
    {"escaped.count", 20, &kind_count, get_escaped, .serial = SERIAL_USER,
     .summary = "Processes of an ordinary user that are in no job",
     .help = "Ordinary users are those from UID_MIN of /etc/login.defs up, except nobody."},

    {"jobs.count", 30, &kind_count, TOTAL(JOBS, 0), .summary = "Jobs that have not ended"},
    {"jobs.cpu.allocated", 31, &kind_count,
     TOTAL(CPUS, FIELDS(CPU_COUNT) | NEEDS_DETAILS | NEEDS_STATE),
     .summary = "CPUs allocated to jobs that are not ended, stale or suspended",
     .help = "For each, info.cpus_allocated, or else cpu.count, or else all of the node's."},
    {"jobs.cpu.usage", 32, &kind_nanoseconds, TOTAL(CPU_USAGE, FIELDS(CPU_USAGE)),
     .summary = "CPU time used by all jobs", .help = COUNTER_HELP},
    {"jobs.cpu.user", 33, &kind_nanoseconds, TOTAL(CPU_USER, FIELDS(CPU_USER)),
     .summary = "CPU time used by all jobs in user mode", .help = COUNTER_HELP},
    {"jobs.cpu.system", 34, &kind_nanoseconds, TOTAL(CPU_SYSTEM, FIELDS(CPU_SYSTEM)),
     .summary = "CPU time used by all jobs in the kernel", .help = COUNTER_HELP},
    {"jobs.memory.usage", 35, &kind_bytes, TOTAL(MEMORY_USAGE, FIELDS(MEMORY_USAGE)),
     .summary = "memory.usage of the jobs that have not ended"},
    {"jobs.memory.needed", 36, &kind_bytes, TOTAL(MEMORY_NEEDED, FIELDS(NEEDED)),
     .summary = "memory.needed of the jobs that have not ended"},
    {"jobs.memory.limit", 37, &kind_bytes, TOTAL(MEMORY_LIMIT, FIELDS(MEMORY_LIMIT) | NEEDS_STATE),
     .summary = "memory.limit of the jobs that are neither ended nor stale",
     .help = "No value if one of them has none."},
    {"jobs.memory.oom_kills", 38, &kind_events, TOTAL(OOM_KILLS, FIELDS(OOM_KILLS)),
     .summary = "Processes of all jobs that were killed for want of memory", .help = COUNTER_HELP},
    {"jobs.io.read_bytes", 39, &kind_byte_counter, TOTAL(IO_READ, FIELDS(IO_BYTES)),
     .summary = "io.read_bytes of all jobs", .help = COUNTER_HELP},
    {"jobs.io.write_bytes", 40, &kind_byte_counter, TOTAL(IO_WRITE, FIELDS(IO_BYTES)),
     .summary = "io.write_bytes of all jobs", .help = COUNTER_HELP},
    {"jobs.fs.read_bytes", 41, &kind_byte_counter, TOTAL(FS_READ, FIELDS(FS_READ)),
     .summary = "fs.read_bytes of all jobs", .help = FS_IO_HELP},
    {"jobs.fs.write_bytes", 42, &kind_byte_counter, TOTAL(FS_WRITE, FIELDS(FS_WRITE)),
     .summary = "fs.write_bytes of all jobs", .help = FS_IO_HELP},

    {"energy.total", 50, ENERGY(total_uj), .summary = "Energy that the node has used",
     .help = "As energy.source measures it, plus the GPUs' if that leaves them out. It is the\n"
             "sum of every job.energy.total, energy.departed and energy.unattributed."},
    {"energy.unattributed", 51, ENERGY(unattributed_uj),
     .summary = "The part of energy.total that is no job's",
     .help = "That of the CPUs and GPUs that no job had."},
    {"energy.departed", 52, ENERGY(departed_uj),
     .summary = "The part of energy.total of the jobs that are no longer listed"},
    {"energy.source", 53, &kind_identity, value_node_source,
     .summary = "What measures the node: cray, dcmi, acpi, sdr or rapl"},
    {"energy.whole_node", 54, &kind_number, value_node_is_whole,
     .summary = "1 if energy.total covers the whole node, 0 if only a part",
     .help = "RAPL sees only processors and memory."},
    {"energy.sensor", 55, &kind_microjoules, value_sensor_energy, .serial = SERIAL_SENSOR,
     .summary = "Energy that one sensor has measured",
     .help = "Sensors may overlap: never add them up."},
    {"power.total", 60, &kind_watts, value_node_power, .summary = "Power that the node draws",
     .help = "As energy.source measures it, plus the GPUs' if that leaves them out."},
    {"power.sensor", 61, &kind_watts, value_sensor_power, .serial = SERIAL_SENSOR,
     .summary = "Power that one sensor measures",
     .help = "Sensors may overlap: never add them up."},
    {"sensors.state", 70, &kind_text, value_source_state, .serial = SERIAL_SOURCE,
     .summary = "How a kind of sensor fares: off, starting, absent, working or failing",
     .help = "off: not in use, by the configuration. absent: the node has none. failing: it\n"
             "is tried again from time to time, unless it is in agent.denied."},
    {"sensors.problem", 71, &kind_text, value_source_problem, .serial = SERIAL_SOURCE,
     .summary = "Why a kind of sensor is failing"},
    {"sensors.failures", 72, &kind_events, value_source_failures, .serial = SERIAL_SOURCE,
     .summary = "Times that a kind of sensor has failed"},
    {0},
};
