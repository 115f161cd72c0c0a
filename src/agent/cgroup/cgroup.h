/* A cgroup: one path, and its directory in each hierarchy that has it. */
#ifndef AGENT_CGROUP_CGROUP_H
#define AGENT_CGROUP_CGROUP_H

#include "agent/cgroup/hierarchy.h"

#include <limits.h>

struct kept_files;

struct cgroup {
    char *path; /* "" for the root */
    hierarchy_set present;
    hierarchy_set former; /* where it had a directory, and lost it */
    uint64_t *identities; /* one for each bit of `present`, in order */
    uint64_t logged_files;
    struct kept_files *kept; /* null unless its files stay open between reads */
};

struct cgroup_status {
    uint64_t identity;  /* differs for a directory made again under the same name; never 0 */
    int64_t created_ns; /* wall clock; at or after the real moment */
    uid_t owner;
    bool is_leaf; /* known to have no subdirectory */
};

/* The path of a cgroup's directory or, with a `name`, of something in it. False if too long. */
bool cgroup_file_path(const struct hierarchy *hierarchy, const char *cgroup_path, const char *name,
                      char location[PATH_MAX]);

/* Of a path, or of `fd` if the path is empty. Errors are negative errno values. */
int cgroup_stat(const struct hierarchy *hierarchy, int fd, const char *location,
                struct cgroup_status *status);

/* An identity of 0 stands for a directory that was gone before it could be examined. */
void cgroup_add_directory(struct cgroup *cgroup, size_t hierarchy, uint64_t identity);
void cgroup_remove_directory(struct cgroup *cgroup, size_t hierarchy);
uint64_t cgroup_identity(const struct cgroup *cgroup, size_t hierarchy);

/* Opens the directory that we know, never its successor: that gives -ENOENT. */
int cgroup_open(const struct hierarchies *hierarchies, const struct cgroup *cgroup,
                size_t hierarchy, int flags);

static inline const char *cgroup_display_path(const struct cgroup *cgroup)
{
    return cgroup->path[0] != '\0' ? cgroup->path : "/";
}

/* Descriptors that the kernel feeds for one cgroup. Errors are negative errno values. */

/*
 * A perf counter of the time that a v2 cgroup and its descendants spend on one CPU from now on.
 * It can still be read when the cgroup has gone.
 */
int probe_open_cpu_clock(int cgroup_fd, uint32_t cpu);
bool probe_read_cpu_clock(int fd, uint64_t *ns);

/* An eventfd that v1 signals when this cgroup or an ancestor runs out of memory, and at removal. */
int probe_open_oom_eventfd(const struct hierarchies *hierarchies, const struct cgroup *cgroup,
                           size_t hierarchy);

#endif
