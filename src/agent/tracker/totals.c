#include "agent/tracker/totals.h"

#include "agent/cgroup/cpus.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/state.h"

#include <sys/param.h>

uint32_t totals_node_cpus(struct tracker *tracker)
{
    struct totals *totals = &tracker->totals;
    if (totals->cpus_expire_ns <= clock_monotonic()) {
        struct text online = {0};
        cpu_list_read_online(tracker->config->root, &online);
        totals->node_cpus = cpu_list_count(text_string(&online));
        totals->cpus_expire_ns = clock_monotonic() + 10 * SECOND;
        text_free(&online);
    }
    return totals->node_cpus;
}

static bool get_field(const struct run *job, enum field field, uint64_t *value)
{
    *value = job->figures.values[field];
    return (job->figures.known & FIELD_BIT(field)) != 0;
}

uint32_t totals_job_cpus(struct tracker *tracker, const struct run *job)
{
    uint64_t in_set = 0;
    const struct details *source = job_details_source(job, DETAIL_CPUS);
    if (source != NULL)
        return details_number(source, DETAIL_CPUS);
    return get_field(job, FIELD_CPU_COUNT, &in_set) ? (uint32_t)in_set : totals_node_cpus(tracker);
}

static bool get_io(struct tracker *tracker, const struct run *job, enum io_counter counter,
                   uint64_t *value)
{
    *value = devices_sum(&tracker->devices, &job->figures.io, counter);
    return (job->figures.known & FIELDS(IO_BYTES)) != 0;
}

/* Slurm gives a suspended job's CPUs to another. Its memory stays its own. */
static bool holds_no_cpus(const struct run *job)
{
    return state_is_stale(job) || suspension_is_on(job);
}

static bool get_figure(struct tracker *tracker, const struct run *job, enum total total,
                       uint64_t *part)
{
    static const enum field fields[TOTAL_COUNT] = {
        [TOTAL_CPU_USAGE] = FIELD_CPU_USAGE,       [TOTAL_FS_READ] = FIELD_FS_READ,
        [TOTAL_FS_WRITE] = FIELD_FS_WRITE,         [TOTAL_MEMORY_NEEDED] = FIELD_NEEDED,
        [TOTAL_MEMORY_USAGE] = FIELD_MEMORY_USAGE, [TOTAL_CPU_USER] = FIELD_CPU_USER,
        [TOTAL_CPU_SYSTEM] = FIELD_CPU_SYSTEM,     [TOTAL_OOM_KILLS] = FIELD_OOM_KILLS,
    };
    switch (total) {
    case TOTAL_IO_READ:
        return get_io(tracker, job, IO_READ_BYTES, part);
    case TOTAL_IO_WRITE:
        return get_io(tracker, job, IO_WRITE_BYTES, part);
    case TOTAL_JOBS:
        *part = 1;
        return true;
    case TOTAL_CPUS:
        *part = holds_no_cpus(job) ? 0 : totals_job_cpus(tracker, job);
        return *part > 0 || holds_no_cpus(job);
    case TOTAL_MEMORY_LIMIT:
        *part = 0;
        if (!state_is_stale(job) && !get_field(job, FIELD_MEMORY_LIMIT, part))
            *part = UNLIMITED;
        return true;
    default:
        return get_field(job, fields[total], part);
    }
}

static bool get_part(struct tracker *tracker, const struct run *job, enum total total,
                     uint64_t *part)
{
    struct totals_baseline *before = total < TOTAL_COUNTER_COUNT ? job->totals_baseline : NULL;
    if (!get_figure(tracker, job, total, part))
        return false;
    if (before != NULL) {
        if (!before->is_known[total])
            before->values[total] = *part;
        before->is_known[total] = true;
        *part -= MIN(*part, before->values[total]);
    }
    return true;
}

void totals_begin(struct tracker *tracker)
{
    struct run *job = NULL;
    reading_new_round(tracker);
    TAILQ_FOREACH (job, &tracker->jobs, job_link) {
        if (job->saw_start)
            continue;
        if (tracker->listener.still_scanning != NULL)
            tracker->listener.still_scanning();
        job->totals_baseline = alloc_zeroed(1, sizeof *job->totals_baseline);
        reading_update_run(tracker, job,
                           FIELDS(CPU_USAGE) | FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM) |
                               FIELDS(OOM_KILLS) | FIELDS(IO_BYTES));
        for (enum total total = 0; total < TOTAL_COUNTER_COUNT; total++)
            get_part(tracker, job, total, &(uint64_t){0});
    }
}

bool totals_get(struct tracker *tracker, enum total total, uint64_t *sum)
{
    struct totals *totals = &tracker->totals;
    bool is_counter = total < TOTAL_COUNTER_COUNT;
    bool any_running = false;
    *sum = is_counter ? totals->departed[total] : 0;
    bool known = *sum > 0;
    const struct run *job = NULL;
    TAILQ_FOREACH (job, &tracker->jobs, job_link) {
        uint64_t part = 0;
        any_running = any_running || job->group != NULL;
        if ((is_counter || job->group != NULL) && get_part(tracker, job, total, &part)) {
            if (part == UNLIMITED)
                return false;
            *sum += part;
            known = true;
        }
    }
    /* A job can lose a figure, as when a disk's place in a stack changes. */
    if (is_counter)
        *sum = totals->highest[total] = MAX(*sum, totals->highest[total]);
    return known || !any_running;
}

void totals_add_departed(struct tracker *tracker, const struct run *job)
{
    for (enum total total = 0; total < TOTAL_COUNTER_COUNT; total++) {
        uint64_t part = 0;
        if (get_part(tracker, job, total, &part))
            tracker->totals.departed[total] += part;
    }
    tracker->energy.departed_uj += job->energy.total_uj;
}
