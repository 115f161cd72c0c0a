#include "agent/batch/details.h"
#include "agent/pmda/metric.h"
#include "agent/pmda/registry.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/percpu_perf.h"
#include "agent/tracker/state.h"

#include <sys/param.h>

static const struct figures *figures_with(const struct query *query, enum field field)
{
    const struct figures *figures = instance_figures(query->instance);
    return figures != NULL && figures_has(figures, field) ? figures : NULL;
}

/* The argument is an enum field. */
static bool value_field(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, query->argument);
    if (figures != NULL)
        value->ull = figures->values[query->argument];
    return figures != NULL;
}

static bool value_limit(const struct query *query, pmAtomValue *value)
{
    return value_field(query, value) && value->ull != UNLIMITED;
}

static bool value_quota(const struct query *query, pmAtomValue *value)
{
    if (!value_limit(query, value))
        return false;
    value->d = (double)value->ull / 1e6;
    return true;
}

static bool value_cpu_count(const struct query *query, pmAtomValue *value)
{
    if (!value_field(query, value))
        return false;
    value->ul = (uint32_t)value->ull;
    return true;
}

static bool value_cpu_list(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_CPU_COUNT);
    return figures != NULL && value_string(value, figures->cpu_list);
}

static bool value_percpu_string(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    if (figures == NULL)
        return false;
    cpu_times_format(&figures->percpu, query->scratch);
    return value_string(value, text_string(query->scratch));
}

static bool value_percpu(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    value->ull = figures != NULL ? cpu_times_get(&figures->percpu, query->instance->number) : 0;
    return value->ull > 0;
}

static bool value_percpu_source(const struct query *query, pmAtomValue *value)
{
    const struct run *run = query->instance->run;
    return figures_with(query, FIELD_PERCPU) != NULL && (run == NULL || !run->life.is_restored) &&
           value_string(value, run != NULL ? percpu_perf_source(run) : "cpuacct");
}

static bool value_percpu_unattributed(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    if (figures == NULL || !figures_has(figures, FIELD_CPU_USAGE))
        return false;
    uint64_t usage_ns = figures->values[FIELD_CPU_USAGE];
    uint64_t placed_ns = cpu_times_sum(&figures->percpu);
    value->ull = usage_ns > placed_ns ? usage_ns - placed_ns : 0;
    return true;
}

static bool value_cores(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_CPU_COUNT);
    value->ul = figures != NULL ? cores_in_list(&query->tracker->topology, figures->cpu_list) : 0;
    return value->ul > 0;
}

static bool value_cores_used(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    value->ull = figures != NULL ? cores_used(&query->tracker->topology, &figures->percpu) : 0;
    return value->ull > 0;
}

static bool value_others(const struct query *query, pmAtomValue *value)
{
    value->ull = query->instance->run->others.ns;
    return query->instance->run->others.is_known;
}

/* The argument is an offset in struct memory_bound. */
static bool value_bound(const struct query *query, pmAtomValue *value)
{
    const struct memory_bound *bound = &query->instance->run->bound;
    memcpy(&value->ull, (const char *)bound + query->argument, sizeof value->ull);
    return bound->last.time_ns != 0 && value->ull != UNLIMITED;
}

static bool value_sufficient(const struct query *query, pmAtomValue *value)
{
    value->ull = memory_bound_sufficient(query->instance->run);
    return value->ull != UNLIMITED;
}

static bool value_growth(const struct query *query, pmAtomValue *value)
{
    const struct memory_rise *rise = memory_bound_rise_at_kill(query->instance->run);
    value->ull = rise != NULL ? rise->to - rise->from : 0;
    return rise != NULL;
}

static bool value_growth_time(const struct query *query, pmAtomValue *value)
{
    const struct memory_rise *rise = memory_bound_rise_at_kill(query->instance->run);
    value->ull = rise != NULL ? (uint64_t)(rise->to_ns - rise->from_ns) : 0;
    return rise != NULL;
}

static bool value_kills_are_complete(const struct query *query, pmAtomValue *value)
{
    return figures_with(query, FIELD_MEMORY_USAGE) != NULL &&
           value_flag(!query->instance->run->may_lack_kills, value);
}

static bool value_fs_is_complete(const struct query *query, pmAtomValue *value)
{
    return figures_with(query, FIELD_FS_READ) != NULL &&
           value_flag(proc_requests_fs_io_is_complete(query->instance->run), value);
}

static bool value_programs(const struct query *query, pmAtomValue *value)
{
    programs_append(query->scratch, &query->instance->run->programs);
    return query->scratch->length > 0 && value_string(value, text_string(query->scratch));
}

/* The argument is an offset in struct escaped_use. */
static bool value_escaped(const struct query *query, pmAtomValue *value)
{
    const struct escaped_use *use = &query->instance->run->escaped;
    memcpy(&value->ull, (const char *)use + query->argument, sizeof value->ull);
    return use->is_known;
}

static const struct figures *figures_with_io(const struct query *query)
{
    return figures_with(query, query->argument < IO_READ_OPS ? FIELD_IO_BYTES : FIELD_IO_OPS);
}

/* The argument is an enum io_counter. */
static bool value_io_total(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with_io(query);
    if (figures != NULL)
        value->ull = devices_sum(&query->tracker->devices, &figures->io, query->argument);
    return figures != NULL;
}

static bool value_io_device(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with_io(query);
    for (size_t i = 0; figures != NULL && i < figures->io.count; i++) {
        if (figures->io.items[i].device == query->instance->number) {
            value->ull = figures->io.items[i].counters[query->argument];
            return true;
        }
    }
    return false;
}

/* The argument is an enum detail. */
static bool value_detail(const struct query *query, pmAtomValue *value)
{
    enum detail detail = query->argument;
    const struct details *source = job_details_source(query->instance->run, detail);
    if (source != NULL && detail < DETAIL_TEXT_COUNT)
        return source->texts[detail] != NULL &&
               value_printable(query, value, source->texts[detail]);
    if (source != NULL)
        value->ul = details_number(source, detail);
    return source != NULL;
}

static bool value_detail_seconds(const struct query *query, pmAtomValue *value)
{
    bool is_known = value_detail(query, value);
    value->d = is_known ? value->ul : 0;
    return is_known;
}

static bool value_detail_mebibytes(const struct query *query, pmAtomValue *value)
{
    bool is_known = value_detail(query, value);
    value->ull = is_known ? (uint64_t)value->ul << 20 : 0;
    return is_known;
}

static bool value_account_source(const struct query *query, pmAtomValue *value)
{
    const struct run *job = query->instance->run;
    if (details_has(&job->details.from_hook, DETAIL_ACCOUNT))
        return value_string(value, "hook");
    return job->details.from_task.known != 0 && value_string(value, "environment");
}

static bool value_gpus_allocated(const struct query *query, pmAtomValue *value)
{
    if (value_detail(query, value))
        return true;
    value->ul = gpu_list_count(query->instance->run->energy.environment_gpus.data);
    return value->ul > 0;
}

static bool value_id(const struct query *query, pmAtomValue *value)
{
    return value_run_id(query, value, query->instance->run);
}

bool value_run_id(const struct query *query, pmAtomValue *value, const struct run *run)
{
    if (!run_is_job(run)) {
        text_append_printable(query->scratch, run->job->id);
        text_append(query->scratch, ".");
    }
    return value_printable(query, value, run->id);
}

static bool value_scheduler(const struct query *query, pmAtomValue *value)
{
    return value_string(value, query->instance->run->scheduler->name);
}

static bool value_path(const struct query *query, pmAtomValue *value)
{
    const struct instance *instance = query->instance;
    return value_printable(query, value,
                           instance->run != NULL
                               ? instance->run->path
                               : cgroup_display_path(&instance->group->node.cgroup));
}

static bool value_state(const struct query *query, pmAtomValue *value)
{
    return value_string(value, state_name(query->instance->run));
}

static bool value_suspended(const struct query *query, pmAtomValue *value)
{
    value->ull = (uint64_t)suspension_total_ns(query->instance->run);
    return !query->instance->run->life.is_restored;
}

static bool value_elapsed(const struct query *query, pmAtomValue *value)
{
    value->ull = (uint64_t)MAX(run_age_ns(query->instance->run), 0);
    return true;
}

static bool value_empty_since(const struct query *query, pmAtomValue *value)
{
    int64_t since_ns = state_empty_since_ns(query->instance->run);
    value->d = (double)since_ns / (double)SECOND;
    return since_ns != 0;
}

static bool value_start(const struct query *query, pmAtomValue *value)
{
    value->d = (double)query->instance->run->start_ns / (double)SECOND;
    return true;
}

static bool value_end(const struct query *query, pmAtomValue *value)
{
    value->d = (double)query->instance->run->end_ns / (double)SECOND;
    return query->instance->run->life.closed;
}

static bool value_complete(const struct query *query, pmAtomValue *value)
{
    value->ul = query->instance->run->complete ? 1 : 0;
    return query->instance->run->life.closed;
}

static bool value_uid(const struct query *query, pmAtomValue *value)
{
    const struct user *owner = state_owner(query->tracker, query->instance->run);
    if (owner != NULL)
        value->ul = owner->uid;
    return owner != NULL;
}

static bool value_user(const struct query *query, pmAtomValue *value)
{
    const struct user *owner = state_owner(query->tracker, query->instance->run);
    return owner != NULL && owner->name != NULL && value_printable(query, value, owner->name);
}

/* A counter that stood still while its source was silent would be charted as 0 W. */
static bool has_share(const struct query *query)
{
    const struct run *job = query->instance->run;
    bool has_source = query->tracker->readings->node.source != NULL;
    return !job->life.is_restored &&
           (job->energy.measured_ns > 0 || (job->energy.total_uj > 0 && has_source)) &&
           (job->group == NULL || node_has_energy(&query->tracker->readings->node));
}

/* The values of the energy and GPU metrics. */
static bool value_job_energy(const struct query *query, pmAtomValue *value)
{
    value->ull = query->instance->run->energy.total_uj;
    return has_share(query);
}

static bool value_job_gpu_energy(const struct query *query, pmAtomValue *value)
{
    const struct run *job = query->instance->run;
    bool is_current = job->group == NULL;
    for (size_t i = 0; i < job->energy.gpu_count && !is_current; i++) {
        const struct job_gpu *job_gpu = &job->energy.gpus[i];
        is_current = job_gpu->ownership == OWNERSHIP_SOLE &&
                     query->tracker->readings->gpus[job_gpu->position].energy_uj != NO_READING;
    }
    return is_current && value_reading(job_gpu_energy(&job->energy), value);
}

static bool value_job_measured(const struct query *query, pmAtomValue *value)
{
    value->ull = query->instance->run->energy.measured_ns;
    return has_share(query);
}

static bool value_job_estimate(const struct query *query, pmAtomValue *value)
{
    return has_share(query) && value_flag(query->instance->run->energy.is_estimate, value);
}

static bool value_job_final(const struct query *query, pmAtomValue *value)
{
    const struct readings *readings = query->tracker->readings;
    return (readings->node.source != NULL || readings->gpu_count > 0) &&
           value_flag(query->instance->run->energy.is_final, value);
}

static const struct job_gpu *job_gpu_of(const struct query *query)
{
    return job_gpu_find(&query->instance->parent->run->energy, query->instance->number);
}

static const struct gpu *gpu_of(const struct query *query)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && job_gpu->position != NO_POSITION
               ? &query->tracker->readings->gpus[job_gpu->position]
               : NULL;
}

static bool has_ended(const struct query *query)
{
    return query->instance->parent->run->group == NULL;
}

/* The card's latest readings, if the job has at least this much of it now. */
static const struct gpu *gpu_if_owned(const struct query *query, enum gpu_ownership minimum)
{
    const struct gpu *gpu = gpu_of(query);
    bool is_held = gpu != NULL && gpu->sampled_ns != NO_READING && !has_ended(query) &&
                   job_gpu_of(query)->ownership >= minimum;
    return is_held ? gpu : NULL;
}

static bool value_gpu_uuid(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_printable(query, value, job_gpu->uuid);
}

static bool value_gpu_model(const struct query *query, pmAtomValue *value)
{
    const struct gpu *gpu = gpu_of(query);
    return gpu != NULL && gpu->model[0] != '\0' && value_printable(query, value, gpu->model);
}

static bool value_gpu_minor(const struct query *query, pmAtomValue *value)
{
    const struct gpu *gpu = gpu_of(query);
    if (gpu != NULL)
        value->ul = (uint32_t)gpu->minor;
    return gpu != NULL && gpu->minor >= 0;
}

static bool value_gpu_source(const struct query *query, pmAtomValue *value)
{
    static const char *const names[GPU_SOURCE_COUNT] = {[GPU_FROM_ENVIRONMENT] = "environment",
                                                        [GPU_FROM_PROCESS] = "process",
                                                        [GPU_FROM_HOOK] = "hook"};
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_string(value, names[job_gpu->source]);
}

static bool value_gpu_shared(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_flag(job_gpu->was_shared, value);
}

/* the argument is an enum gpu_counter */
static bool value_gpu_counter(const struct query *query, pmAtomValue *value)
{
    enum gpu_counter counter = query->argument;
    const struct job_gpu *job_gpu = job_gpu_of(query);
    const struct gpu *gpu =
        gpu_if_owned(query, counter == GPU_ENERGY ? OWNERSHIP_SOLE : OWNERSHIP_DISPUTED);
    bool is_counting = gpu != NULL && gpu_counter_reading(gpu, counter) != NO_READING;
    return job_gpu != NULL && (is_counting || has_ended(query)) &&
           value_reading(job_gpu->counters[counter], value);
}

static bool value_gpu_memory_used(const struct query *query, pmAtomValue *value)
{
    return gpu_if_owned(query, OWNERSHIP_SHARED) != NULL &&
           value_reading(job_gpu_of(query)->memory_bytes, value);
}

static bool value_gpu_memory_peak(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_reading(job_gpu->memory_peak_bytes, value);
}

static bool value_gpu_memory_total(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_reading(job_gpu->memory_total_bytes, value);
}

/* the argument is an offset in struct gpu */
static bool value_gpu_gauge(const struct query *query, pmAtomValue *value)
{
    const char *gpu = (const char *)gpu_if_owned(query, OWNERSHIP_DISPUTED);
    int64_t reading = NO_READING;
    if (gpu != NULL)
        memcpy(&reading, gpu + query->argument, sizeof reading);
    value->ul = (uint32_t)reading;
    return reading != NO_READING;
}

static bool value_gpu_power(const struct query *query, pmAtomValue *value)
{
    const struct gpu *gpu = gpu_if_owned(query, OWNERSHIP_SOLE);
    return gpu != NULL && value_watts(gpu->power_uw, value);
}

/* The leaves that job, step and group share. */

#define FROM(getter, field) .get = (getter), .argument = FIELD_##field, .needs = FIELDS(field)
#define FIELD(field) FROM(value_field, field)
#define IO(counter, field) .get = value_io_total, .argument = IO_##counter, .needs = FIELDS(field)
#define PERDEV(counter, field)                                                                     \
    .get = value_io_device, .argument = IO_##counter, .needs = FIELDS(field),                      \
    .shape = SHAPE_PER_DEVICE
#define INFO(getter) .get = (getter), .runs_only = true

#define DETAIL(detail)                                                                             \
    .get = value_detail, .argument = DETAIL_##detail, .needs = NEEDS_DETAILS, .jobs_only = true
#define DETAIL_SECONDS(detail)                                                                     \
    .get = value_detail_seconds, .argument = DETAIL_##detail, .needs = NEEDS_DETAILS,              \
    .jobs_only = true
#define BOUND(member)                                                                              \
    .get = value_bound, .argument = offsetof(struct memory_bound, member),                         \
    .needs = FIELDS(NEEDED_PEAK)
#define GROWTH(getter) INFO(getter), .needs = FIELDS(NEEDED_PEAK) | FIELDS(OOM_KILLS)
#define ESCAPED(member)                                                                            \
    .get = value_escaped, .argument = offsetof(struct escaped_use, member),                        \
    .needs = NEEDS_ESCAPED | NEEDS_OWNER, .jobs_only = true
#define ENERGY(getter) .get = (getter), .needs = NEEDS_ENERGY, .jobs_only = true
#define GPU(getter) ENERGY(getter), .shape = SHAPE_PER_GPU
#define GPU_COUNTER(counter) GPU(value_gpu_counter), .argument = GPU_##counter
#define GPU_GAUGE(member) GPU(value_gpu_gauge), .argument = offsetof(struct gpu, member)

#define GPU_COUNTER_HELP "Since the job got the GPU. Not while it is shared, or split by MIG."
#define GPU_GAUGE_HELP                                                                             \
    "No value while the GPU is shared or split by MIG, or once the job has ended."
#define HOOK_HELP "Needs the Prolog and Epilog hooks."
#define DEADLINE_HELP                                                                              \
    "Needs the Prolog hook, and Slurm 23.02 or later. No value if it has no limit."
#define FS_HELP                                                                                    \
    "By read and write calls of any kind, so from the page cache and on pipes too. Each\n"         \
    "process counts up to its exit; see fs.complete."
#define STORAGE_HELP                                                                               \
    "Disks, NFS and Lustre, through calls or mappings, but no pipes or cache hits. A\n"            \
    "write counts when it reaches the page cache. See fs.complete."
#define ESCAPED_HELP                                                                               \
    "Those that started after the job did, such as ranks started over ssh or rootless\n"           \
    "containers. They are looked for when this is fetched, so it is a lower bound."
#define IO_HELP                                                                                    \
    "Block devices only, so not NFS or Lustre. Devices stacked on others (LVM, RAID,\n"            \
    "multipath) are left out, as their I/O is counted on the disks below. Needs the\n"             \
    "blkio or io controller, which Slurm does not enable by default."
#define PRESSURE_HELP "Needs cgroup v2, and a kernel with pressure stall information switched on."
#define SPLIT_HELP "The kernel samples the split at each tick, so it is coarser than cpu.usage."

const struct metric cgroup_metrics[] = {
    {"cpu.usage", 0, &kind_nanoseconds, FIELD(CPU_USAGE), .summary = "CPU time used",
     .help = "By all processes, living or not, descendant cgroups included."},
    {"cpu.user", 1, &kind_nanoseconds, FIELD(CPU_USER), .summary = "CPU time used in user mode",
     .help = SPLIT_HELP},
    {"cpu.system", 2, &kind_nanoseconds, FIELD(CPU_SYSTEM),
     .summary = "CPU time used in the kernel", .help = SPLIT_HELP},
    {"cpu.usage_percpu", 3, &kind_text, FROM(value_percpu_string, PERCPU),
     .summary = "CPU time used on each CPU, as CPU:nanoseconds pairs",
     .help = "Ascending, with zeros left out: 0:706770162,3:1200. On cgroup v2 it is measured\n"
             "for jobs and steps only; see percpu.source."},
    {"cpu.count", 4, &kind_number, FROM(value_cpu_count, CPU_COUNT),
     .summary = "Number of CPUs in the effective CPU set",
     .help = "No value where no cpuset controller applies."},
    {"cpu.list", 5, &kind_identity, FROM(value_cpu_list, CPU_COUNT),
     .summary = "The effective CPU set, such as 0-3,64-67"},
    {"cpu.quota", 6, &kind_fraction, FROM(value_quota, CPU_QUOTA),
     .summary = "CPU bandwidth limit, in CPUs",
     .help = "The tightest over the cgroup and its ancestors. No value if there is none."},
    {"cpu.throttled.count", 7, &kind_events, FIELD(THROTTLED_COUNT),
     .summary = "Periods in which the cgroup ran out of its own CPU quota"},
    {"cpu.throttled.time", 8, &kind_nanoseconds, FIELD(THROTTLED_TIME),
     .summary = "Time held back by the cgroup's own CPU quota, summed over CPUs"},
    {"cpu.others", 9, &kind_nanoseconds, .get = value_others,
     .needs = FIELDS_CPU_OTHERS | NEEDS_OTHERS, .jobs_only = true,
     .summary = "Time that anything but the job used on the CPUs of cpu.list",
     .help = "Other jobs and processes, kernel threads and a hypervisor; not interrupts. From the\n"
             "job's first second on, and not while it is suspended. It is exact to a few ticks."},
    {"cpu.cores", 13, &kind_number, FROM(value_cores, CPU_COUNT), .jobs_only = true,
     .summary = "Number of cores that the CPUs of cpu.list are threads of"},
    {"cpu.cores_used", 14, &kind_count, FROM(value_cores_used, PERCPU), .jobs_only = true,
     .summary = "Number of cores that did at least a tenth as much of its work as the busiest"},

    {"percpu.usage", 10, &kind_nanoseconds, FROM(value_percpu, PERCPU), .shape = SHAPE_PER_CPU,
     .summary = "CPU time used on one CPU",
     .help = "The numbers of cpu.usage_percpu, as counters that tools can turn into rates."},
    {"percpu.source", 11, &kind_identity, FROM(value_percpu_source, PERCPU),
     .summary = "Where per-CPU times come from: cpuacct, perf or cpuset",
     .help = "cpuacct: the kernel's own v1 counters. perf: each growth of cpu.usage, divided\n"
             "as perf counters measured it. cpuset: only one CPU was allowed."},
    {"percpu.unattributed", 12, &kind_nanosecond_gap, .get = value_percpu_unattributed,
     .needs = FIELDS(PERCPU) | FIELDS(CPU_USAGE),
     .summary = "The part of cpu.usage that is in no per-CPU time",
     .help = "On cgroup v2, time that was used while the agent was not measuring."},

    {"memory.usage", 20, &kind_bytes, FIELD(MEMORY_USAGE),
     .summary = "Memory that the kernel charges, page cache included",
     .help = "Cache is given up on demand, so size a request by memory.sufficient instead."},
    {"memory.peak", 21, &kind_bytes, FIELD(MEMORY_PEAK),
     .summary = "The kernel's high-water mark of memory.usage",
     .help = "On cgroup v2 it needs Linux 5.19."},
    {"memory.anon", 22, &kind_bytes, FIELD(ANON),
     .summary = "Anonymous memory, transparent huge pages included"},
    {"memory.shmem", 23, &kind_bytes, FIELD(SHMEM), .summary = "Shared memory and tmpfs files"},
    {"memory.cache", 24, &kind_bytes, FIELD(CACHE), .summary = "Page cache, without memory.shmem"},
    {"memory.needed", 25, &kind_bytes, FIELD(NEEDED),
     .summary = "Memory that the kernel cannot take away without killing a process",
     .help = "memory.anon, memory.shmem, and from Linux 6.13 huge pages where they are charged.\n"
             "The kernel can take 2 s to bring these parts up to date."},
    {"memory.needed_peak", 26, &kind_bytes, FIELD(NEEDED_PEAK),
     .summary = "The highest memory.needed that was seen, or that memory.peak shows",
     .help = "The agent samples jobs and steps by itself. A spike between two samples counts if\n"
             "it raised memory.peak, and page faults explain it; memory.sufficient covers the\n"
             "rest. Other cgroups are sampled only when they are fetched."},
    {"memory.limit", 27, &kind_byte_limit, FROM(value_limit, MEMORY_LIMIT),
     .summary = "Memory limit",
     .help = "The tightest over the cgroup and its ancestors. No value if there is none."},
    {"memory.swap.usage", 28, &kind_bytes, FIELD(SWAP_USAGE), .summary = "Swap in use"},
    {"memory.swap.limit", 29, &kind_byte_limit, FROM(value_limit, SWAP_LIMIT),
     .summary = "Limit on swap alone",
     .help = "The tightest over the cgroup and its ancestors. No value if there is none. On\n"
             "cgroup v1, the limit on memory plus swap less the limit on memory."},
    {"memory.swap.peak", 140, &kind_bytes, BOUND(swap_peak), .jobs_only = true,
     .summary = "The most that was seen in swap, and not in memory too"},
    {"memory.oom_kills", 30, &kind_events, FIELD(OOM_KILLS),
     .summary = "Processes killed for want of memory, descendant cgroups included"},
    {"memory.limit_hits", 31, &kind_events, FIELD(LIMIT_HITS),
     .summary = "Times that a memory limit was reached, descendant cgroups included",
     .help = "Mostly harmless: the kernel drops cache and carries on. A step that meets its\n"
             "job's limit counts in the job alone."},
    {"memory.faults.minor", 32, &kind_events, FIELD(MINOR_FAULTS),
     .summary = "Page faults that needed no I/O"},
    {"memory.faults.major", 33, &kind_events, FIELD(MAJOR_FAULTS),
     .summary = "Page faults that needed I/O"},
    {"memory.mapped", 34, &kind_bytes, FIELD(MAPPED),
     .summary = "File pages that processes have mapped, such as programs and mmap files",
     .help = "They are also in memory.cache or, if they are shared memory, in memory.shmem. A\n"
             "page counts in the cgroup that first read it, whoever maps it."},
    {"memory.mapped_peak", 35, &kind_bytes, FIELD(MAPPED_PEAK),
     .summary = "The highest memory.mapped that was seen",
     .help = "The agent samples jobs and steps by itself: soon after memory.usage grows, and\n"
             "otherwise about every 15 s, so a shorter mapping of cached pages can be missed.\n"
             "Other cgroups are sampled only when they are fetched."},
    {"memory.high", 36, &kind_byte_limit, FROM(value_limit, MEMORY_HIGH),
     .summary = "The charge above which the kernel reclaims memory, and slows processes down",
     .help =
         "The tightest over the cgroup and its ancestors. No value if there is none, as on v1."},
    {"memory.high_hits", 37, &kind_events, FIELD(HIGH_HITS),
     .summary = "Times that a memory.high was exceeded, descendant cgroups included",
     .help = "Harmless while there is cache to drop."},
    {"memory.sufficient", 38, &kind_bytes, .get = value_sufficient,
     .needs = FIELDS(NEEDED_PEAK) | FIELDS_FS, .jobs_only = true,
     .summary = "A limit that would have been enough so far to run at speed",
     .help = "An upper bound, between samples too, of memory.needed, kernel memory, swap and\n"
             "the working set together."},
    {"memory.working_set_peak", 39, &kind_bytes, BOUND(working_set_peak), .jobs_only = true,
     .summary = "The most page cache that was seen to be mapped or read again"},
    {"memory.limit_at_peak", 141, &kind_byte_limit, BOUND(limit_at_peak), .runs_only = true,
     .summary = "memory.limit as it was when memory.needed_peak was reached"},
    {"memory.oom_growth.bytes", 142, &kind_bytes, GROWTH(value_growth),
     .summary = "How far memory.needed rose, without a pause, up to the job's first OOM kill",
     .help = "No value unless the job has had a kill, and this was growing then."},
    {"memory.oom_growth.time", 143, &kind_nanosecond_gap, GROWTH(value_growth_time),
     .summary = "How long that rise took, at most"},
    {"memory.oom_kills_complete", 144, &kind_number, FROM(value_kills_are_complete, MEMORY_USAGE),
     .jobs_only = true, .summary = "0 if memory.oom_kills is only a lower bound",
     .help = "On cgroup v1 a step that goes unread takes its count with it."},

    {"io.read_bytes", 40, &kind_byte_counter, IO(READ_BYTES, IO_BYTES),
     .summary = "Bytes read from block devices", .help = IO_HELP},
    {"io.write_bytes", 41, &kind_byte_counter, IO(WRITE_BYTES, IO_BYTES),
     .summary = "Bytes written to block devices", .help = IO_HELP},
    {"io.read_ops", 42, &kind_events, IO(READ_OPS, IO_OPS), .summary = "Reads from block devices",
     .help = IO_HELP},
    {"io.write_ops", 43, &kind_events, IO(WRITE_OPS, IO_OPS), .summary = "Writes to block devices",
     .help = IO_HELP},
    {"perdev.read_bytes", 44, &kind_byte_counter, PERDEV(READ_BYTES, IO_BYTES),
     .summary = "Bytes read from one block device"},
    {"perdev.write_bytes", 45, &kind_byte_counter, PERDEV(WRITE_BYTES, IO_BYTES),
     .summary = "Bytes written to one block device"},
    {"perdev.read_ops", 46, &kind_events, PERDEV(READ_OPS, IO_OPS),
     .summary = "Reads from one block device"},
    {"perdev.write_ops", 47, &kind_events, PERDEV(WRITE_OPS, IO_OPS),
     .summary = "Writes to one block device"},

    {"pids.count", 50, &kind_count, FIELD(PIDS), .summary = "Processes and threads",
     .help = "Needs the pids controller, which Slurm does not enable by default."},

    {"pressure.cpu.some", 60, &kind_microseconds, FIELD(CPU_PRESSURE_SOME),
     .summary = "Time in which some task waited for a CPU", .help = PRESSURE_HELP},
    {"pressure.cpu.full", 61, &kind_microseconds, FIELD(CPU_PRESSURE_FULL),
     .summary = "Time in which every active task waited for a CPU", .help = PRESSURE_HELP},
    {"pressure.memory.some", 62, &kind_microseconds, FIELD(MEMORY_PRESSURE_SOME),
     .summary = "Time in which some task waited for memory", .help = PRESSURE_HELP},
    {"pressure.memory.full", 63, &kind_microseconds, FIELD(MEMORY_PRESSURE_FULL),
     .summary = "Time in which every active task waited for memory", .help = PRESSURE_HELP},
    {"pressure.io.some", 64, &kind_microseconds, FIELD(IO_PRESSURE_SOME),
     .summary = "Time in which some task waited for I/O", .help = PRESSURE_HELP},
    {"pressure.io.full", 65, &kind_microseconds, FIELD(IO_PRESSURE_FULL),
     .summary = "Time in which every active task waited for I/O", .help = PRESSURE_HELP},

    {"info.id", 70, &kind_identity, INFO(value_id), .summary = "The id as the scheduler spells it",
     .help = "It never has the #2 that the instance name may have."},
    {"info.scheduler", 71, &kind_identity, INFO(value_scheduler),
     .summary = "The scheduler that made the cgroup"},
    {"info.path", 72, &kind_identity, .get = value_path, .is_private = true,
     .summary = "The cgroup's path within its hierarchies",
     .help = "As /proc/PID/cgroup has it; control bytes and invalid UTF-8 become %XX."},
    {"info.state", 73, &kind_text, INFO(value_state), .needs = NEEDS_STATE,
     .summary = "running, suspended, idle, stale or ended",
     .help = "running: it holds a process of the user's. idle: only the scheduler's, or none\n"
             "for a moment. stale: empty and left behind. ended: the cgroup has gone.\n"
             "suspended: the scheduler has frozen it, or each of a job's steps."},
    {"info.start", 74, &kind_seconds, INFO(value_start),
     .summary = "When the cgroup was made, in seconds since the epoch",
     .help = "For one that is older than the agent's records, the time on its directory."},
    {"info.end", 75, &kind_seconds, INFO(value_end),
     .summary = "When the cgroup was seen to have gone, in seconds since the epoch",
     .help = "No value before then. A job and its steps keep the clock of the job's start: if\n"
             "that is set later, the end is still the start plus the time that has passed."},
    {"info.elapsed", 109, &kind_nanoseconds, INFO(value_elapsed),
     .summary = "Time from its start until now or its end, by a clock that is never set"},
    {"info.empty_since", 79, &kind_seconds, INFO(value_empty_since), .needs = NEEDS_STATE,
     .summary = "When the last process left a stale cgroup, in seconds since the epoch",
     .help = "No value in any other state, or if this agent never saw a process in it."},
    {"info.complete", 76, &kind_number, INFO(value_complete),
     .summary = "1 if the final CPU time is known, 0 if the last read was missed",
     .help = "No value before the end. With 0, the figures are the last that were read. If the\n"
             "CPU time was recovered, figures that may not be final have no value."},
    {"info.uid", 77, &kind_number, INFO(value_uid), .needs = NEEDS_OWNER, .is_private = true,
     .summary = "The owner's user id",
     .help = "From the path on cgroup v1. On v2 there is no value until a task has started."},
    {"info.user", 78, &kind_identity, INFO(value_user), .needs = NEEDS_OWNER, .is_private = true,
     .summary = "The owner's user name", .help = "No value until the name service has answered."},
    {"info.cluster", 80, &kind_identity, DETAIL(CLUSTER), .summary = "The cluster's name"},
    {"info.name", 81, &kind_identity, DETAIL(NAME), .is_private = true, .summary = "The job's name",
     .help = "From a task's environment, so whatever the user chose: up to 256 bytes."},
    {"info.account", 82, &kind_identity, DETAIL(ACCOUNT), .is_private = true,
     .summary = "The account or project", .help = "Check info.account_source before billing it."},
    {"info.account_source", 83, &kind_identity, .get = value_account_source, .needs = NEEDS_DETAILS,
     .jobs_only = true, .is_private = true,
     .summary = "Where the account comes from: hook or environment",
     .help = "A user can forge an environment. A hook runs as root, and always wins."},
    {"info.partition", 84, &kind_identity, DETAIL(PARTITION), .is_private = true,
     .summary = "The partition or queue"},
    {"info.array", 85, &kind_identity, DETAIL(ARRAY),
     .summary = "For an element of an array, what users call it: 100_3, or 771[12]"},
    {"info.attempt", 86, &kind_number, DETAIL(ATTEMPT),
     .summary = "1 for a job's first run, 2 after one requeue, and so on", .help = "Slurm only."},
    {"info.cpus_allocated", 87, &kind_number, DETAIL(CPUS),
     .summary = "CPUs allocated on this node", .help = HOOK_HELP},
    {"info.gpus_allocated", 88, &kind_number, .get = value_gpus_allocated, .argument = DETAIL_GPUS,
     .needs = NEEDS_DETAILS, .jobs_only = true, .summary = "GPUs allocated on this node",
     .help = "From the Prolog hook, or else from its tasks' environments. A MIG slice is one."},
    {"info.exit_code", 89, &kind_number, DETAIL(EXIT_CODE), .is_private = true,
     .summary = "The job's exit code, as Slurm tells it to the Epilog",
     .help = "Needs the hooks. 0 is no proof of success: a cancelled job shows it too."},
    {"info.exit_signal", 90, &kind_number, DETAIL(EXIT_SIGNAL), .is_private = true,
     .summary = "The signal that ended the job, or 0",
     .help = HOOK_HELP " 125 is no signal, but Slurm's mark for out of memory."},
    {"info.nodes", 91, &kind_number, DETAIL(NODES), .summary = "How many nodes the job was given",
     .help = "From the Prolog hook, or else from a task's environment. PBS does not tell."},
    {"info.suspended", 92, &kind_nanoseconds, INFO(value_suspended),
     .summary = "Time for which it has been suspended",
     .help = "A suspension that began and ended while the agent was away is not counted."},
    {"info.qos", 93, &kind_identity, DETAIL(QOS), .is_private = true,
     .summary = "Slurm's quality of service"},
    {"info.het", 94, &kind_identity, DETAIL(HET),
     .summary = "For a component of a heterogeneous job, what users call it: 100+1"},
    {"info.array_size", 95, &kind_number, DETAIL(ARRAY_SIZE),
     .summary = "For an element of an array, how many elements that has", .help = "Slurm only."},
    {"info.shards_allocated", 96, &kind_number, DETAIL(SHARDS),
     .summary = "Shards of GPUs allocated on this node",
     .help = "From a task's environment. info.gpus_allocated then counts the GPUs that it shares."},
    {"info.memory_requested_per", 97, &kind_identity, DETAIL(MEMORY_PER),
     .summary = "How memory was asked for: per cpu, node or gpu",
     .help = "From a task's environment. It is the cluster's default if the job asked for none."},
    {"info.memory_requested_each", 107, &kind_byte_limit, .get = value_detail_mebibytes,
     .argument = DETAIL_MEMORY_MIB, .needs = NEEDS_DETAILS, .jobs_only = true,
     .summary = "How much was asked for each of those", .help = "From a task's environment."},
    {"info.cpu_option", 108, &kind_identity, DETAIL(CPU_OPTION),
     .summary = "The option by which it asked for several CPUs, such as --cpus-per-task=8",
     .help = "From a task's environment. Slurm only."},
    {"info.time_limit", 98, &kind_seconds, DETAIL_SECONDS(TIME_LIMIT),
     .summary = "The time limit that the job started with", .help = DEADLINE_HELP},
    {"info.deadline", 99, &kind_seconds, DETAIL_SECONDS(DEADLINE),
     .summary = "When that limit runs out, in seconds since the epoch", .help = DEADLINE_HELP},
    {"info.derived_exit_code", 104, &kind_number, DETAIL(DERIVED_CODE), .is_private = true,
     .summary = "The highest exit code of the job's steps", .help = HOOK_HELP},
    {"info.derived_exit_signal", 105, &kind_number, DETAIL(DERIVED_SIGNAL), .is_private = true,
     .summary = "The signal that ended a step, or 0", .help = HOOK_HELP},

    {"fs.read_bytes", 100, &kind_byte_counter, FIELD(FS_READ), .jobs_only = true,
     .summary = "Bytes that the job's processes have read", .help = FS_HELP},
    {"fs.write_bytes", 101, &kind_byte_counter, FIELD(FS_WRITE), .jobs_only = true,
     .summary = "Bytes that the job's processes have written", .help = FS_HELP},
    {"fs.complete", 106, &kind_number, FROM(value_fs_is_complete, FS_READ), .jobs_only = true,
     .summary = "0 if the counts of fs and storage are only lower bounds",
     .help = "As when a process went unread with no parent in the job, or the job is older than\n"
             "the agent."},
    {"storage.read_bytes", 102, &kind_byte_counter, FIELD(STORAGE_READ), .jobs_only = true,
     .summary = "Bytes that the job's processes have had fetched from storage",
     .help = STORAGE_HELP},
    {"storage.write_bytes", 103, &kind_byte_counter, FIELD(STORAGE_WRITE), .jobs_only = true,
     .summary = "Bytes that the job's processes have sent to storage", .help = STORAGE_HELP},

    {"programs", 152, &kind_text, FROM(value_programs, FS_READ), .jobs_only = true,
     .is_private = true,
     .summary = "The five programs that used most CPU time, as NAME:NANOSECONDS,...",
     .help = "The most first. A name is the kernel's, of 15 bytes at most, with %XX for all but\n"
             "letters, digits and ._+-. Processes are sampled, so a time can be too low. With ~\n"
             "before it, part of it is an estimate for processes that ended between samples."},

    {"escaped.cpu", 150, &kind_nanoseconds, ESCAPED(cpu_ns), .is_private = true,
     .summary = "CPU time of the owner's processes that are in no job", .help = ESCAPED_HELP},
    {"escaped.memory", 151, &kind_bytes, ESCAPED(resident_bytes), .is_private = true,
     .summary = "The most anonymous memory of the owner's processes that are in no job",
     .help = ESCAPED_HELP},

    {"energy.total", 110, &kind_microjoules, ENERGY(value_job_energy),
     .summary = "The job's share of node.energy.total, its GPUs included",
     .help = "What the GPUs did not use is divided by allocated CPU time plus twice the CPU\n"
             "time used. A live job has no value while the node's source is silent."},
    {"energy.gpu", 111, &kind_microjoules, ENERGY(value_job_gpu_energy),
     .summary = "Energy of the GPUs that the job had to itself"},
    {"energy.measured", 112, &kind_nanoseconds, ENERGY(value_job_measured),
     .summary = "The part of the job's life that energy.total covers"},
    {"energy.estimate", 113, &kind_number, ENERGY(value_job_estimate),
     .summary = "1 once the node was shared, so that energy.total is an estimate",
     .help = "It was shared if another job was on it, or the job had only some of its CPUs.\n"
             "Also 1 if it shared a GPU, or node.energy.whole_node changed in its life."},
    {"energy.final", 114, &kind_number, ENERGY(value_job_final),
     .summary = "1 once the job has ended, and its energy and GPU figures are final",
     .help = "That takes one more sample of each sensor. No value on a node without sensors."},

    {"gpu.uuid", 120, &kind_identity, GPU(value_gpu_uuid), .summary = "The GPU's UUID",
     .help = "Under MIG, that of the whole card."},
    {"gpu.model", 121, &kind_identity, GPU(value_gpu_model), .summary = "The GPU's model"},
    {"gpu.minor", 137, &kind_number, GPU(value_gpu_minor), .summary = "The N of its /dev/nvidiaN"},
    {"gpu.source", 122, &kind_identity, GPU(value_gpu_source),
     .summary = "How the job is known to have the GPU: hook, process or environment",
     .help = "A user can forge an environment, so it counts only where nothing better does."},
    {"gpu.shared", 123, &kind_number, GPU(value_gpu_shared),
     .summary = "1 once the GPU was split by MIG, or another job had it too",
     .help = "The counters then cover only part of the job, or have no value."},
    {"gpu.busy", 124, &kind_nanoseconds, GPU_COUNTER(BUSY),
     .summary = "Time in which the GPU ran a kernel; over gpu.measured, its utilisation",
     .help = GPU_COUNTER_HELP},
    {"gpu.measured", 125, &kind_nanoseconds, GPU_COUNTER(MEASURED),
     .summary = "The time that gpu.busy covers", .help = GPU_COUNTER_HELP},
    {"gpu.throttled", 126, &kind_nanoseconds, GPU_COUNTER(THROTTLED),
     .summary = "Time in which heat or the hardware slowed the GPU; its power cap does not count",
     .help = GPU_COUNTER_HELP},
    {"gpu.energy", 127, &kind_microjoules, GPU_COUNTER(ENERGY),
     .summary = "Energy that the GPU used", .help = GPU_COUNTER_HELP},
    {"gpu.ecc.corrected", 128, &kind_events, GPU_COUNTER(ECC_CORRECTED),
     .summary = "Memory errors that were corrected", .help = GPU_COUNTER_HELP},
    {"gpu.ecc.uncorrected", 129, &kind_events, GPU_COUNTER(ECC_UNCORRECTED),
     .summary = "Memory errors that could not be corrected", .help = GPU_COUNTER_HELP},
    {"gpu.memory.used", 130, &kind_bytes, GPU(value_gpu_memory_used),
     .summary = "GPU memory in use",
     .help = "The whole card's. If that is shared or split by MIG, the job's processes' own."},
    {"gpu.memory.peak", 131, &kind_bytes, GPU(value_gpu_memory_peak),
     .summary = "The highest gpu.memory.used that was sampled"},
    {"gpu.memory.total", 132, &kind_byte_limit, GPU(value_gpu_memory_total),
     .summary = "The GPU's memory", .help = "No value for a MIG slice."},
    {"gpu.clock.sm", 133, &kind_megahertz, GPU_GAUGE(sm_clock_mhz),
     .summary = "The clock of the GPU's multiprocessors", .help = GPU_GAUGE_HELP},
    {"gpu.clock.memory", 134, &kind_megahertz, GPU_GAUGE(memory_clock_mhz),
     .summary = "The clock of the GPU's memory", .help = GPU_GAUGE_HELP},
    {"gpu.power", 135, &kind_watts, GPU(value_gpu_power), .summary = "Power that the GPU draws",
     .help = GPU_GAUGE_HELP},
    {"gpu.temperature", 136, &kind_celsius, GPU_GAUGE(temperature_celsius),
     .summary = "The GPU's temperature", .help = GPU_GAUGE_HELP},
    {0},
};
