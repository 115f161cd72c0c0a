/* The host's cgroup hierarchies, each once, however often it is mounted. */
#ifndef AGENT_CGROUP_HIERARCHY_H
#define AGENT_CGROUP_HIERARCHY_H

#include "agent/cgroup/mounts.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_HIERARCHIES = 32 };

/* A bit for each index in struct hierarchies. */
typedef uint32_t hierarchy_set;

static inline hierarchy_set hierarchy_bit(size_t index)
{
    return UINT32_C(1) << index;
}

/* The lowest index in a set that is not empty. */
static inline size_t hierarchy_first(hierarchy_set set)
{
    return (size_t)__builtin_ctz(set);
}

enum controller {
    CONTROLLER_CPUACCT, /* on v2, the files that need no controller */
    CONTROLLER_CPU,
    CONTROLLER_CPUSET,
    CONTROLLER_MEMORY,
    CONTROLLER_IO,
    CONTROLLER_PIDS,
    CONTROLLER_FREEZER,
    CONTROLLER_COUNT
};

struct hierarchy {
    char *point;       /* as the host sees it */
    char *directory;   /* as we do, under the configured root */
    char *subtree;     /* the cgroup at that directory; "" for the root */
    char *controllers; /* separated by commas */
    uint64_t key;      /* the same wherever, and whenever, the hierarchy is mounted */
    uid_t owner;
    bool unified;
    bool local_events;
    bool live; /* the kernel's, not a captured tree */
};

/* Whoever unpacked a captured tree stands in for root. */
static inline bool hierarchy_trusts(const struct hierarchy *hierarchy, uid_t owner)
{
    return owner == 0 || owner == hierarchy->owner;
}

/* An index is never given to another hierarchy: one that is unmounted only leaves `mounted`. */
struct hierarchies {
    struct hierarchy items[MAX_HIERARCHIES];
    size_t count;
    hierarchy_set mounted;
    hierarchy_set unified;
    hierarchy_set with[CONTROLLER_COUNT];
    bool proc_hides_pids; /* from the same mount table */
};

static inline hierarchy_set hierarchies_v1_with(const struct hierarchies *hierarchies,
                                                enum controller controller)
{
    return hierarchies->with[controller] & ~hierarchies->unified;
}

/* Reads the mount table under `root` again. Returns the hierarchies that came, went or moved. */
hierarchy_set hierarchies_update(struct hierarchies *hierarchies, const char *root);
void hierarchies_free(struct hierarchies *hierarchies);

/* "legacy", "hybrid", "unified" or "none". */
const char *hierarchies_mode(const struct hierarchies *hierarchies);

#endif
