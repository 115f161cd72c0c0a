#include "agent/pmda/metric.h"

#define NO_UNITS PMDA_PMUNITS(0, 0, 0, 0, 0, 0)
#define BYTES PMDA_PMUNITS(1, 0, 0, PM_SPACE_BYTE, 0, 0)
#define COUNT PMDA_PMUNITS(0, 0, 1, 0, 0, PM_COUNT_ONE)
#define TIME(scale) PMDA_PMUNITS(0, 1, 0, 0, scale, 0)

const struct metric_kind kind_nanoseconds = {PM_TYPE_U64, PM_SEM_COUNTER, TIME(PM_TIME_NSEC)};
const struct metric_kind kind_microseconds = {PM_TYPE_U64, PM_SEM_COUNTER, TIME(PM_TIME_USEC)};
const struct metric_kind kind_events = {PM_TYPE_U64, PM_SEM_COUNTER, COUNT};
const struct metric_kind kind_byte_counter = {PM_TYPE_U64, PM_SEM_COUNTER, BYTES};
const struct metric_kind kind_bytes = {PM_TYPE_U64, PM_SEM_INSTANT, BYTES};
const struct metric_kind kind_byte_limit = {PM_TYPE_U64, PM_SEM_DISCRETE, BYTES};
const struct metric_kind kind_count = {PM_TYPE_U64, PM_SEM_INSTANT, COUNT};
const struct metric_kind kind_nanosecond_gap = {PM_TYPE_U64, PM_SEM_INSTANT, TIME(PM_TIME_NSEC)};
const struct metric_kind kind_number = {PM_TYPE_U32, PM_SEM_DISCRETE, NO_UNITS};
const struct metric_kind kind_fraction = {PM_TYPE_DOUBLE, PM_SEM_DISCRETE, NO_UNITS};
const struct metric_kind kind_seconds = {PM_TYPE_DOUBLE, PM_SEM_DISCRETE, TIME(PM_TIME_SEC)};
const struct metric_kind kind_identity = {PM_TYPE_STRING, PM_SEM_DISCRETE, NO_UNITS};
const struct metric_kind kind_text = {PM_TYPE_STRING, PM_SEM_INSTANT, NO_UNITS};
const struct metric_kind kind_microjoules = {PM_TYPE_U64, PM_SEM_COUNTER, NO_UNITS, "microjoules"};
const struct metric_kind kind_watts = {PM_TYPE_DOUBLE, PM_SEM_INSTANT, NO_UNITS, "watts"};
const struct metric_kind kind_megahertz = {PM_TYPE_U32, PM_SEM_INSTANT, NO_UNITS, "megahertz"};
const struct metric_kind kind_celsius = {PM_TYPE_U32, PM_SEM_INSTANT, NO_UNITS, "degrees celsius"};

static const struct {
    const char *name;
    const struct metric *metrics;
} clusters[CLUSTER_COUNT] = {
    [FAMILY_JOB] = {"job", cgroup_metrics},     [FAMILY_STEP] = {"step", cgroup_metrics},
    [FAMILY_GROUP] = {"group", cgroup_metrics}, [CLUSTER_NODE] = {"node", node_metrics},
    [CLUSTER_AGENT] = {"agent", agent_metrics}, [CLUSTER_PROC] = {"proc", proc_metrics},
};

const char *metric_cluster_name(uint32_t cluster)
{
    return clusters[cluster].name;
}

const struct metric *metric_next(uint32_t cluster, const struct metric *previous)
{
    const struct metric *metric = previous != NULL ? previous + 1 : clusters[cluster].metrics;
    while (metric->name != NULL && ((metric->runs_only && cluster == FAMILY_GROUP) ||
                                    (metric->jobs_only && cluster != FAMILY_JOB)))
        metric++;
    return metric->name != NULL ? metric : NULL;
}

const struct metric *metric_find(pmID pmid)
{
    uint32_t cluster = pmID_cluster(pmid);
    uint32_t item = pmID_item(pmid);
    const struct metric *metric = cluster < CLUSTER_COUNT ? metric_next(cluster, NULL) : NULL;
    while (metric != NULL && metric->item != item)
        metric = metric_next(cluster, metric);
    return metric;
}

uint32_t metric_serial(uint32_t cluster, const struct metric *metric)
{
    if (cluster < FAMILY_COUNT)
        return serial_of(cluster, metric->shape);
    if (cluster == CLUSTER_PROC)
        return SERIAL_PROCESS;
    return metric->serial != 0 ? metric->serial : SERIAL_NONE;
}

#define PER_CPU_HELP "A CPU is listed once time has been spent on it."
#define PER_DEVICE_HELP "A device is listed once the kernel has figures for it."

const struct indom_help indom_helps[SERIAL_COUNT] = {
    {"Batch jobs on this node, by the scheduler's id: 4711",
     "A job stays listed for [agent] linger after its end. A name that was used in\n"
     "the last 48 hours, as by a requeued job, gets a suffix: 4711#2. In a pmlogger\n"
     "configuration quote the name, since a bare number is an internal id."},
    {"Job steps on this node, as Slurm writes them: 4711.0, 4711.batch",
     "A step stays listed for [agent] linger after its end. Component 4711.2+1 of a\n"
     "heterogeneous step is named 4711.2_1."},
    {"Every cgroup on this node, by its path: /system.slice/sshd.service",
     "A path is listed once, however many v1 hierarchies hold it. systemd's escapes\n"
     "are decoded, and characters that PCP tools cannot take become %XX. A cgroup\n"
     "that is removed and made again is a new instance, with a suffix such as #2."},
    {"Each CPU of each job: 4711::cpu3", PER_CPU_HELP},
    {"Each CPU of each step: 4711.0::cpu3", PER_CPU_HELP},
    {"Each CPU of each cgroup: /system.slice::cpu3", PER_CPU_HELP},
    {"Each block device of each job: 4711::sda", PER_DEVICE_HELP},
    {"Each block device of each step: 4711.0::sda", PER_DEVICE_HELP},
    {"Each block device of each cgroup: /system.slice::sda", PER_DEVICE_HELP},
    {"Each GPU of each job: 4711::gpu0",
     "The number is NVML's index, as nvidia-smi shows it outside any job. A GPU is\n"
     "listed once it is allocated to the job, or a process of the job's uses it."},
    [SERIAL_MOUNT] = {"The cgroup mounts that are read, by mount point",
                      "A hierarchy that is mounted more than once is listed once."},
    {"Processes, by pid and command: 004711 python",
     "The instance id is the pid. A client sees its own user's processes; root and\n"
     "[agent] admin_group see all. A client with no credentials, as over TCP, sees none."},
    {"Users who have processes outside any job, by name",
     "The instance id is the uid, and so is the name if the name service has none."},
    {"Power sensors, by source and name: rapl:package-0, ipmi:Fan_Power, gpu:gpu0",
     "One sensor can cover what others do, so never add them up."},
    {"Kinds of sensor: cray, dcmi, acpi, sdr, rapl and nvml",
     "All are listed, whether or not the node has them."},
};
