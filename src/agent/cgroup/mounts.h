/* The cgroup mounts in a mount table. */
#ifndef AGENT_CGROUP_MOUNTS_H
#define AGENT_CGROUP_MOUNTS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct cgroup_mount {
    char *point;
    char *subtree;     /* the cgroup that the mount point shows; "" for the whole hierarchy */
    char *controllers; /* v1: "cpu,cpuacct" or "name=systemd"; v2: "" */
    dev_t device;      /* 0 if the table does not say */
    bool unified;
    bool local_events; /* v2's memory_localevents: memory.events leaves descendants out */
    bool preferred;    /* libcgroup's choice among the mounts of its hierarchy */
};

struct cgroup_mounts {
    struct cgroup_mount *items;
    size_t count;
    size_t capacity;
    bool proc_hides_pids; /* /proc is mounted with hidepid */
};

/* Takes the format of mountinfo or of mounts. A later mount hides an earlier one at its point. */
void cgroup_mounts_parse(const char *table, struct cgroup_mounts *mounts);

/* The mount at this point, made empty if it is new. */
struct cgroup_mount *cgroup_mounts_at(struct cgroup_mounts *mounts, const char *point);
void cgroup_mounts_free(struct cgroup_mounts *mounts);

/* Whether `path` is `ancestor` or lies beneath it. The root is "". */
bool cgroup_path_within(const char *path, const char *ancestor);

#endif
