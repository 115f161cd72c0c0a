#include "agent/tracker/sleeping.h"

#include "agent/tracker/reading.h"
#include "common/log.h"

#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#define FIELDS_OF_CPU_STAT (FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM))
#define FIELDS_OF_MEMORY_STAT                                                                      \
    (FIELDS(ANON) | FIELDS(SHMEM) | FIELDS(CACHE) | FIELDS(NEEDED) | FIELDS(MINOR_FAULTS) |        \
     FIELDS(MAJOR_FAULTS))
/* Other cgroups' processes can map a run's pages, which changes no key. */
#define FIELDS_ALWAYS_READ (FIELDS(MAPPED) | FIELDS_PEAKS | FIELDS(SWAP_LIMIT))

static uint64_t free_swap(struct tracker *tracker)
{
    struct sysinfo node;
    if (tracker->free_swap.round < tracker->round && sysinfo(&node) == 0)
        tracker->free_swap = (struct round_value){node.freeswap, tracker->round};
    return tracker->free_swap.value;
}

#define V1_LIMIT_FILE "memory.limit_in_bytes"

static uint64_t own_v1_limit(struct tracker *tracker, struct group *group)
{
    struct v1_limit *limit = &group->v1_limit;
    hierarchy_set memory =
        hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_MEMORY) & group->node.cgroup.present;
    if (memory == 0)
        return UNLIMITED;
    /* The event of a write is lost if the queue overflows. */
    if (limit->own.round >= tracker->round || (limit->is_watched && limit->own.round != 0 &&
                                               limit->overflows == stats_get(STATS_OVERFLOWS)))
        return limit->own.value;
    if (!limit->is_watched)
        limit->is_watched =
            watches_add_spare(&tracker->tree, &group->node, hierarchy_first(memory), V1_LIMIT_FILE);
    struct sample *own = &tracker->side_sample;
    reader_read(&tracker->reader, &group->node.cgroup, FIELDS(OWN_MEMORY_LIMIT), own);
    limit->own = (struct round_value){sample_value_or(own, FIELD_OWN_MEMORY_LIMIT, UNLIMITED),
                                      tracker->round};
    limit->overflows = stats_get(STATS_OVERFLOWS);
    return limit->own.value;
}

void sleeping_note_write(struct group *group, const char *file)
{
    if (strcmp(file, V1_LIMIT_FILE) == 0)
        group->v1_limit.own.round = 0;
}

static uint64_t tightest_v1_limit(struct tracker *tracker, struct group *group)
{
    uint64_t tightest = UNLIMITED;
    for (; group != NULL; group = group_of(group->node.parent)) {
        uint64_t own = own_v1_limit(tracker, group);
        tightest = MIN(tightest, own);
    }
    return tightest;
}

/* The wanted fields that need a file of their own, and cannot change while the key does not. */
static field_set optional_fields(const struct tracker *tracker, const struct run *run,
                                 field_set wanted)
{
    /* A captured tree's files change with no process behind them. */
    if (run->source == NULL || tracker->config->root[0] != '\0' ||
        (wanted & FIELDS_ALWAYS_READ) != 0)
        return 0;
    const struct hierarchies *hierarchies = &tracker->hierarchies;
    hierarchy_set present = run->source->node.cgroup.present;
    field_set optional = FIELDS_OF_MEMORY_STAT;
    if ((hierarchies_v1_with(hierarchies, CONTROLLER_CPUACCT) & present) != 0)
        optional |= FIELDS_OF_CPU_STAT | (run->sleeping.has_slept ? FIELDS(PERCPU) : 0);
    if ((hierarchies_v1_with(hierarchies, CONTROLLER_MEMORY) & present) != 0)
        optional |= FIELDS(MEMORY_LIMIT);
    /* With fewer wanted than this, the key would cost more than it saves. */
    field_set key = FIELDS(CPU_USAGE) | FIELDS(MEMORY_USAGE);
    return (wanted & key) == key ? wanted & optional : 0;
}

/*
 * memory.stat can trail a change, by 2 s as a rule. So a read holds only for as long again as the
 * run had been asleep before it.
 */
static bool read_holds(const struct sleeping *sleeping, int64_t now_ns)
{
    int64_t asleep_ns = sleeping->read_ns - sleeping->since_ns;
    return asleep_ns > STAT_LAG_NS && now_ns - sleeping->read_ns < asleep_ns;
}

void sleeping_update_run(struct tracker *tracker, struct run *run, field_set wanted)
{
    field_set optional = optional_fields(tracker, run, wanted);
    field_set found = reading_update_run(tracker, run, wanted & ~optional);
    if (optional == 0)
        return;
    struct sleeping *sleeping = &run->sleeping;
    const uint64_t *values = run->figures.values;
    struct sleep_key key = {values[FIELD_CPU_USAGE], values[FIELD_MEMORY_USAGE]};
    bool has_slept = (found & FIELDS(CPU_USAGE)) != 0 && (found & FIELDS(MEMORY_USAGE)) != 0 &&
                     key.cpu_usage_ns == sleeping->key.cpu_usage_ns;
    if (has_slept) {
        key.v1_limit =
            (optional & FIELDS(MEMORY_LIMIT)) != 0 ? tightest_v1_limit(tracker, run->source) : 0;
        key.free_swap = free_swap(tracker);
    }
    int64_t now_ns = clock_read(CLOCK_MONOTONIC_COARSE);
    if (!has_slept || memcmp(&key, &sleeping->key, sizeof key) != 0)
        *sleeping = (struct sleeping){key, now_ns};
    if ((optional & ~sleeping->read) == 0 && read_holds(sleeping, now_ns))
        return;
    /* The total comes from the same file as its parts, so that they add up. */
    if ((optional & FIELDS(PERCPU)) != 0)
        optional |= FIELDS(CPU_USAGE);
    sleeping->read = reading_update_run(tracker, run, optional);
    sleeping->has_slept = has_slept;
    sleeping->read_ns = now_ns;
}
