#include "agent/tracker/percpu_perf.h"

#include "agent/cgroup/cgroup.h"
#include "agent/cgroup/cpus.h"
#include "common/clock.h"
#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Slurm narrows a new cgroup's CPU set a moment later, so many counters are not opened at once. */
enum { FEW_CPUS = 16 };

/*
 * The budget for all counters. A job that is confined to its CPUs needs one on each for itself, and
 * one for each step that runs there. One that is not needs that many on every CPU of the node.
 */
enum { COUNTERS_PER_CPU = 16, MIN_COUNTERS = 1024 };

/* Time used before the counters opened is divided as the first interval is, up to this much. */
#define MAX_LEAD_NS (50 * MILLISECOND)
#define MAX_WITNESSED_LEAD_NS (2 * SECOND)

struct counter {
    uint32_t cpu;
    int fd;
    uint64_t last_ns;
};

struct percpu_perf {
    char *cpu_list; /* that the counters cover; null while nothing is measured */
    struct counter *counters;
    size_t counter_count;
    uint32_t only_cpu; /* when the list needs no counter */
    bool used_counters;
    bool interrupted;
    uint64_t divided_ns;       /* the usage that has been dealt with */
    struct cpu_times measured; /* in the latest interval in which anything ran */
    bool measured_was_used;
};

static hierarchy_set unified_hierarchy(const struct tracker *tracker, const struct run *run)
{
    return run->source->node.cgroup.present & tracker->hierarchies.unified;
}

bool percpu_perf_applies(const struct tracker *tracker, const struct run *run)
{
    if (!tracker->config->percpu || run->source == NULL)
        return false;
    const struct cgroup *cgroup = &run->source->node.cgroup;
    hierarchy_set accounting = hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
    return unified_hierarchy(tracker, run) != 0 &&
           (accounting & (cgroup->present | cgroup->former)) == 0;
}

static void read_counters(struct percpu_perf *perf)
{
    for (size_t i = 0; i < perf->counter_count; i++) {
        struct counter *counter = &perf->counters[i];
        uint64_t ns = 0;
        if (!probe_read_cpu_clock(counter->fd, &ns) || ns <= counter->last_ns)
            continue;
        if (perf->measured_was_used)
            perf->measured.count = 0;
        perf->measured_was_used = false;
        cpu_times_add(&perf->measured, counter->cpu, ns - counter->last_ns);
        counter->last_ns = ns;
    }
}

void percpu_perf_divide(struct run *run)
{
    struct percpu_perf *perf = run->perf;
    struct figures *figures = &run->figures;
    if (perf == NULL || perf->cpu_list == NULL || !figures_has(figures, FIELD_CPU_USAGE)) {
        figures->current &= ~FIELDS(PERCPU);
        return;
    }
    figures->known |= FIELDS(PERCPU);
    figures->current |= FIELDS(PERCPU);
    uint64_t growth_ns = figures->values[FIELD_CPU_USAGE] - perf->divided_ns;
    if (growth_ns == 0)
        return;

    /* cpu.stat trails the counters by up to a tick, so a spent interval may get its last growth. */
    read_counters(perf);
    if (perf->counter_count == 0)
        cpu_times_add(&figures->percpu, perf->only_cpu, growth_ns);
    else if (perf->measured.count > 0)
        cpu_times_divide(&figures->percpu, growth_ns, &perf->measured);
    else
        return;
    perf->measured_was_used = true;
    perf->divided_ns += growth_ns;
}

/* Closes the counters on CPUs outside the list, which may be null. */
static void close_counters(struct tracker *tracker, struct percpu_perf *perf, const char *cpu_list)
{
    size_t kept = 0;
    for (size_t i = 0; i < perf->counter_count; i++) {
        if (cpu_list != NULL && cpu_list_has(cpu_list, perf->counters[i].cpu))
            perf->counters[kept++] = perf->counters[i];
        else
            descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE,
                                perf->counters[i].fd);
    }
    tracker->perf_counters -= perf->counter_count - kept;
    perf->counter_count = kept;
}

static int open_counter(struct tracker *tracker, struct percpu_perf *perf, int cgroup_fd,
                        uint32_t cpu)
{
    if (!descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return -EMFILE;
    int fd = probe_open_cpu_clock(cgroup_fd, cpu);
    if (fd < 0) {
        descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE, fd);
        return fd;
    }
    perf->counters[perf->counter_count++] = (struct counter){cpu, fd, 0};
    tracker->perf_counters++;
    return 0;
}

static void report_error(struct tracker *tracker, const struct run *run, int error)
{
    tracker->perf_denied = error == -EACCES || error == -EPERM || error == -ENOSYS;
    if (stats_add(STATS_PERCPU_ERRORS, 1) == 1)
        log_message("no per-CPU time for %s: perf_event_open: %s%s", run->path, strerror(-error),
                    tracker->perf_denied ? " (it needs CAP_PERFMON or CAP_SYS_ADMIN)" : "");
}

/* Runs that may use the whole node leave half of the budget to those that are confined. */
static bool fits_budget(struct tracker *tracker, const struct run *run, size_t cpus)
{
    size_t node_cpus = totals_node_cpus(tracker);
    size_t budget = MAX(COUNTERS_PER_CPU * node_cpus, MIN_COUNTERS);
    if (tracker->perf_counters + cpus - run->perf->counter_count <=
        (cpus < node_cpus ? budget : budget / 2))
        return true;
    if (stats_add(STATS_LIMIT_PERCPU, 1) == 1)
        log_message("no per-CPU time for %s: too many jobs and steps share the CPUs", run->path);
    return false;
}

static bool open_counters(struct tracker *tracker, struct run *run, const char *cpu_list)
{
    struct percpu_perf *perf = run->perf;
    const struct descriptors *budget = &tracker->reader.descriptors;
    size_t hierarchy = hierarchy_first(unified_hierarchy(tracker, run));
    size_t count = cpu_list_count(cpu_list);
    if (tracker->perf_denied || !tracker->hierarchies.items[hierarchy].live ||
        !fits_budget(tracker, run, count))
        return false;
    if ((int64_t)(count - perf->counter_count) > descriptors_room(budget, DESCRIPTOR_PROBE)) {
        report_error(tracker, run, -EMFILE);
        return false;
    }
    int cgroup_fd =
        cgroup_open(&tracker->hierarchies, &run->source->node.cgroup, hierarchy, O_RDONLY);
    if (cgroup_fd < 0)
        return false;

    const char *covered = perf->counter_count > 0 ? perf->cpu_list : "";
    perf->counters = alloc_resized(perf->counters, count, sizeof *perf->counters);
    int status = 0;
    for (uint32_t cpu = 0, last = 0; status == 0 && cpu_list_next(&cpu_list, &cpu, &last);) {
        for (; status == 0 && cpu <= last; cpu++)
            status = cpu_list_has(covered, cpu) ? 0 : open_counter(tracker, perf, cgroup_fd, cpu);
    }
    close(cgroup_fd);
    if (status < 0 && status != -ENOENT)
        report_error(tracker, run, status);
    return status == 0;
}

/* Nothing says where earlier time was spent, so all but a moment's stays unattributed. */
static void start_dividing(struct run *run)
{
    struct percpu_perf *perf = run->perf;
    uint64_t usage_ns = run->figures.values[FIELD_CPU_USAGE];
    uint64_t placed_ns = cpu_times_sum(&run->figures.percpu);
    uint64_t max_lead_ns = run->saw_start ? MAX_WITNESSED_LEAD_NS : MAX_LEAD_NS;
    bool confined = perf->counter_count == 0 && !perf->interrupted;
    bool catch_up = placed_ns <= usage_ns && (confined || usage_ns - placed_ns <= max_lead_ns);
    perf->divided_ns = catch_up ? placed_ns : usage_ns;
}

static void set_cpus(struct tracker *tracker, struct run *run, const char *cpu_list)
{
    if (run->perf == NULL)
        run->perf = alloc_zeroed(1, sizeof *run->perf);
    struct percpu_perf *perf = run->perf;
    if (perf->cpu_list != NULL && strcmp(perf->cpu_list, cpu_list) == 0)
        return;

    bool single = cpu_list_count(cpu_list) == 1;
    close_counters(tracker, perf, single ? NULL : cpu_list);
    if (!single && !open_counters(tracker, run, cpu_list)) {
        percpu_perf_stop(tracker, run);
        perf->interrupted = true;
        figures_unset(&run->figures, FIELDS(PERCPU));
        return;
    }
    const char *cursor = cpu_list;
    uint32_t last = 0;
    cpu_list_next(&cursor, &perf->only_cpu, &last);
    perf->used_counters |= !single;
    if (perf->cpu_list == NULL)
        start_dividing(run);
    free(perf->cpu_list);
    perf->cpu_list = alloc_string(cpu_list);
}

void percpu_perf_set_cpus(struct tracker *tracker, struct run *run, const char *cpu_list,
                          bool only_if_few)
{
    struct text online = {0};
    if (cpu_list == NULL) {
        cpu_list_read_online(tracker->config->root, &online);
        cpu_list = text_string(&online);
    }
    uint32_t count = cpu_list_count(cpu_list);
    if (count > 0 && (count <= FEW_CPUS || !only_if_few || run->perf != NULL))
        set_cpus(tracker, run, cpu_list);
    text_free(&online);
}

void percpu_perf_stop(struct tracker *tracker, struct run *run)
{
    struct percpu_perf *perf = run->perf;
    if (perf == NULL)
        return;
    close_counters(tracker, perf, NULL);
    cpu_times_free(&perf->measured);
    free(perf->counters);
    free(perf->cpu_list);
    perf->counters = NULL;
    perf->cpu_list = NULL;
}

void percpu_perf_free(struct tracker *tracker, struct run *run)
{
    percpu_perf_stop(tracker, run);
    free(run->perf);
    run->perf = NULL;
}

const char *percpu_perf_source(const struct run *run)
{
    if (run->perf == NULL)
        return "cpuacct";
    return run->perf->used_counters ? "perf" : "cpuset";
}
