#include "agent/tracker/cpu_use.h"

#include "agent/tracker/run.h"

#include <sys/param.h>

static bool add_to_core(struct topology *topology, struct cpu_times *cores, uint32_t cpu,
                        uint64_t ns)
{
    uint32_t core = 0;
    bool is_known = topology_find_core(topology, cpu, &core);
    if (is_known)
        cpu_times_add(cores, core, ns);
    return is_known;
}

uint32_t cores_in_list(struct topology *topology, const char *list)
{
    struct cpu_times cores = {0};
    bool is_known = true;
    for (uint32_t cpu = 0, last = 0; cpu_list_next(&list, &cpu, &last);) {
        for (; is_known && cpu <= last; cpu++)
            is_known = add_to_core(topology, &cores, cpu, 1);
    }
    uint32_t count = is_known ? (uint32_t)cores.count : 0;
    cpu_times_free(&cores);
    return count;
}

uint32_t cores_used(struct topology *topology, const struct cpu_times *times)
{
    struct cpu_times cores = {0};
    bool is_known = true;
    for (size_t i = 0; is_known && i < times->count; i++)
        is_known = add_to_core(topology, &cores, times->items[i].cpu, times->items[i].ns);
    uint64_t busiest_ns = 0;
    for (size_t i = 0; i < cores.count; i++)
        busiest_ns = MAX(busiest_ns, cores.items[i].ns);
    uint32_t count = 0;
    for (size_t i = 0; is_known && i < cores.count; i++)
        count += cores.items[i].ns >= busiest_ns / 10 ? 1 : 0;
    cpu_times_free(&cores);
    return count;
}

static uint64_t sum_over_list(const struct cpu_times *times, const char *list)
{
    uint64_t sum_ns = 0;
    for (uint32_t cpu = 0, last = 0; cpu_list_next(&list, &cpu, &last);) {
        for (; cpu <= last; cpu++)
            sum_ns += cpu_times_get(times, cpu);
    }
    return sum_ns;
}

void cpu_others_update(struct tracker *tracker, struct run *job)
{
    struct cpu_others *others = &job->others;
    const struct figures *figures = &job->figures;
    bool is_first = !others->has_started;
    others->has_started = true;
    /* A job whose final read was missed may have used the time itself. */
    if ((figures->current & FIELDS_CPU_OTHERS) != FIELDS_CPU_OTHERS ||
        (job->group == NULL && (is_first || !job->complete)))
        return;
    const struct cpu_times *busy = node_busy_times(&tracker->node);
    if (busy->count == 0)
        return;
    struct cpu_others now = {.list_hash = text_hash(figures->cpu_list),
                             .busy_ns = sum_over_list(busy, figures->cpu_list),
                             .own_ns = figures->values[FIELD_CPU_USAGE],
                             .suspended_ns = suspension_total_ns(job),
                             .balance_ns =
                                 others->is_known ? others->balance_ns : (int64_t)others->ns,
                             .is_known = true,
                             .has_started = true};
    /* The scheduler gives a suspended job's CPUs to another. */
    if (now.list_hash == others->list_hash && now.suspended_ns == others->suspended_ns)
        now.balance_ns +=
            (int64_t)((now.busy_ns - others->busy_ns) - (now.own_ns - others->own_ns));
    now.ns = MAX(others->ns, (uint64_t)MAX(now.balance_ns, 0));
    *others = now;
}
