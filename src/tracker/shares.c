#include "tracker/shares.h"

#include "cgroup/cpu_list.h"
#include "cgroup/probes.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Slurm narrows a new cgroup's CPU set a moment later, so many counters are not opened at once. */
enum { FEW_CPUS = 16 };

/* Time used before the counters opened is divided as the first interval is, up to this much. */
#define MAX_LEAD_NS (50 * MILLISECOND)
#define MAX_WITNESSED_LEAD_NS (2 * SECOND)

struct counter {
    uint32_t cpu;
    int fd;
    uint64_t last_ns;
};

struct shares {
    char *cpu_list; /* that the counters cover; null while nothing is measured */
    struct counter *counters;
    size_t counter_count;
    uint32_t only_cpu; /* when the list needs no counter */
    bool used_counters;
    bool interrupted;
    uint64_t divided_ns;       /* the usage that has been dealt with */
    struct cpu_times measured; /* in the latest interval in which anything ran */
    bool measured_is_spent;
};

static hierarchy_set unified_home(const struct tracker *tracker, const struct unit *unit)
{
    return unit->source->node.cgroup.present & tracker->hierarchies.unified;
}

bool shares_apply(const struct tracker *tracker, const struct unit *unit)
{
    if (!tracker->config->percpu || unit->source == NULL)
        return false;
    const struct cgroup *cgroup = &unit->source->node.cgroup;
    hierarchy_set accounting = hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
    return unified_home(tracker, unit) != 0 &&
           (accounting & (cgroup->present | cgroup->former)) == 0;
}

static void collect(struct shares *shares)
{
    for (size_t i = 0; i < shares->counter_count; i++) {
        struct counter *counter = &shares->counters[i];
        uint64_t ns = 0;
        if (!probe_read_cpu_clock(counter->fd, &ns) || ns <= counter->last_ns)
            continue;
        if (shares->measured_is_spent)
            shares->measured.count = 0;
        shares->measured_is_spent = false;
        cpu_times_add(&shares->measured, counter->cpu, ns - counter->last_ns);
        counter->last_ns = ns;
    }
}

void shares_divide(struct unit *unit)
{
    struct shares *shares = unit->shares;
    struct figures *figures = &unit->figures;
    if (shares == NULL || shares->cpu_list == NULL || !figures_show(figures, FIELD_CPU_USAGE)) {
        figures->shown &= ~FIELDS(PERCPU);
        return;
    }
    figures->known |= FIELDS(PERCPU);
    figures->shown |= FIELDS(PERCPU);
    uint64_t growth_ns = figures->values[FIELD_CPU_USAGE] - shares->divided_ns;
    if (growth_ns == 0)
        return;

    /* cpu.stat trails the counters by up to a tick, so a spent interval may get its last growth. */
    collect(shares);
    if (shares->counter_count == 0)
        cpu_times_add(&figures->percpu, shares->only_cpu, growth_ns);
    else if (shares->measured.count > 0)
        cpu_times_divide(&figures->percpu, growth_ns, &shares->measured);
    else
        return;
    shares->measured_is_spent = true;
    shares->divided_ns += growth_ns;
}

/* Closes the counters on CPUs outside the list, which may be null. */
static void close_counters(struct tracker *tracker, struct shares *shares, const char *cpu_list)
{
    size_t kept = 0;
    for (size_t i = 0; i < shares->counter_count; i++) {
        if (cpu_list != NULL && cpu_list_has(cpu_list, shares->counters[i].cpu))
            shares->counters[kept++] = shares->counters[i];
        else
            descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE,
                                shares->counters[i].fd);
    }
    shares->counter_count = kept;
}

static int open_counter(struct tracker *tracker, struct shares *shares, int cgroup_fd, uint32_t cpu)
{
    if (!descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return -EMFILE;
    int fd = probe_open_cpu_clock(cgroup_fd, cpu);
    if (fd < 0) {
        descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE, fd);
        return fd;
    }
    shares->counters[shares->counter_count++] = (struct counter){cpu, fd, 0};
    return 0;
}

static void report(struct tracker *tracker, const struct unit *unit, int error)
{
    tracker->perf_refused = error == -EACCES || error == -EPERM || error == -ENOSYS;
    if (tally_add(TALLY_PERCPU_ERRORS, 1) == 1)
        log_message("no per-CPU time for %s: perf_event_open: %s%s", unit->path, strerror(-error),
                    tracker->perf_refused ? " (it needs CAP_PERFMON or CAP_SYS_ADMIN)" : "");
}

static bool open_counters(struct tracker *tracker, struct unit *unit, const char *cpu_list)
{
    struct shares *shares = unit->shares;
    const struct descriptors *budget = &tracker->reader.descriptors;
    size_t hierarchy = hierarchy_first(unified_home(tracker, unit));
    size_t count = cpu_list_count(cpu_list);
    if (tracker->perf_refused || !tracker->hierarchies.items[hierarchy].live)
        return false;
    if ((int64_t)(count - shares->counter_count) > descriptors_room(budget, DESCRIPTOR_PROBE)) {
        report(tracker, unit, -EMFILE);
        return false;
    }
    int cgroup_fd =
        cgroup_open(&tracker->hierarchies, &unit->source->node.cgroup, hierarchy, O_RDONLY);
    if (cgroup_fd < 0)
        return false;

    const char *covered = shares->counter_count > 0 ? shares->cpu_list : "";
    shares->counters = alloc_resized(shares->counters, count, sizeof *shares->counters);
    int status = 0;
    for (uint32_t cpu = 0, last = 0; status == 0 && cpu_list_next(&cpu_list, &cpu, &last);) {
        for (; status == 0 && cpu <= last; cpu++)
            status = cpu_list_has(covered, cpu) ? 0 : open_counter(tracker, shares, cgroup_fd, cpu);
    }
    close(cgroup_fd);
    if (status < 0 && status != -ENOENT)
        report(tracker, unit, status);
    return status == 0;
}

/* Nothing says where earlier time was spent, so all but a moment's stays unattributed. */
static void start_dividing(struct unit *unit)
{
    struct shares *shares = unit->shares;
    uint64_t usage_ns = unit->figures.values[FIELD_CPU_USAGE];
    uint64_t placed_ns = cpu_times_sum(&unit->figures.percpu);
    uint64_t max_lead_ns = unit->witnessed ? MAX_WITNESSED_LEAD_NS : MAX_LEAD_NS;
    bool confined = shares->counter_count == 0 && !shares->interrupted;
    bool catch_up = placed_ns <= usage_ns && (confined || usage_ns - placed_ns <= max_lead_ns);
    shares->divided_ns = catch_up ? placed_ns : usage_ns;
}

static void cover(struct tracker *tracker, struct unit *unit, const char *cpu_list)
{
    if (unit->shares == NULL)
        unit->shares = alloc_zeroed(1, sizeof *unit->shares);
    struct shares *shares = unit->shares;
    if (shares->cpu_list != NULL && strcmp(shares->cpu_list, cpu_list) == 0)
        return;

    bool single = cpu_list_count(cpu_list) == 1;
    close_counters(tracker, shares, single ? NULL : cpu_list);
    if (!single && !open_counters(tracker, unit, cpu_list)) {
        shares_stop(tracker, unit);
        shares->interrupted = true;
        figures_withdraw(&unit->figures, FIELDS(PERCPU));
        return;
    }
    const char *cursor = cpu_list;
    uint32_t last = 0;
    cpu_list_next(&cursor, &shares->only_cpu, &last);
    shares->used_counters |= !single;
    if (shares->cpu_list == NULL)
        start_dividing(unit);
    free(shares->cpu_list);
    shares->cpu_list = alloc_string(cpu_list);
}

void shares_cover(struct tracker *tracker, struct unit *unit, const char *cpu_list,
                  bool only_if_few)
{
    struct text online = {0};
    if (cpu_list == NULL) {
        cpu_list_read_online(tracker->config->root, &online);
        cpu_list = text_string(&online);
    }
    uint32_t count = cpu_list_count(cpu_list);
    if (count > 0 && (count <= FEW_CPUS || !only_if_few || unit->shares != NULL))
        cover(tracker, unit, cpu_list);
    text_free(&online);
}

void shares_stop(struct tracker *tracker, struct unit *unit)
{
    struct shares *shares = unit->shares;
    if (shares == NULL)
        return;
    close_counters(tracker, shares, NULL);
    cpu_times_free(&shares->measured);
    free(shares->counters);
    free(shares->cpu_list);
    shares->counters = NULL;
    shares->cpu_list = NULL;
}

void shares_free(struct tracker *tracker, struct unit *unit)
{
    shares_stop(tracker, unit);
    free(unit->shares);
    unit->shares = NULL;
}

const char *shares_source(const struct unit *unit)
{
    if (unit->shares == NULL)
        return "cpuacct";
    return unit->shares->used_counters ? "perf" : "cpuset";
}
