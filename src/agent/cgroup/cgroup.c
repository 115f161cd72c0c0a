#include "agent/cgroup/cgroup.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool cgroup_file_path(const struct hierarchy *hierarchy, const char *cgroup_path, const char *name,
                      char location[PATH_MAX])
{
    const char *relative = cgroup_path + strlen(hierarchy->subtree);
    size_t name_length = name != NULL ? strlen(name) + 1 : 0;
    if (strlen(hierarchy->directory) + strlen(relative) + name_length >= PATH_MAX)
        return false;
    char *end = stpcpy(stpcpy(location, hierarchy->directory), relative);
    if (name != NULL)
        stpcpy(stpcpy(end, "/"), name);
    return true;
}

static int64_t timestamp_ns(struct statx_timestamp time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

int cgroup_stat(const struct hierarchy *hierarchy, int fd, const char *location,
                struct cgroup_status *status)
{
    struct statx found;
    if (statx(fd, location, AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &found) != 0)
        return -errno;
    if (!S_ISDIR(found.stx_mode))
        return -ENOTDIR;

    /* The kernel never repeats a cgroup's inode number; a disk under a captured tree soon does. */
    uint64_t identity = found.stx_ino;
    if (!hierarchy->live && (found.stx_mask & STATX_BTIME) != 0)
        identity ^= (uint64_t)timestamp_ns(found.stx_btime) * UINT64_C(0x9e3779b97f4a7c15);

    /* cgroupfs has no birth time. It sets atime once, and moves mtime as children come and go. */
    int64_t accessed_ns = timestamp_ns(found.stx_atime);
    int64_t modified_ns = timestamp_ns(found.stx_mtime);
    *status = (struct cgroup_status){
        .identity = identity != 0 ? identity : 1,
        .created_ns = accessed_ns < modified_ns ? accessed_ns : modified_ns,
        .owner = found.stx_uid,
        .is_leaf = hierarchy->live && found.stx_nlink == 2,
    };
    return 0;
}

static size_t position(const struct cgroup *cgroup, size_t hierarchy)
{
    return (size_t)__builtin_popcount(cgroup->present & (hierarchy_bit(hierarchy) - 1));
}

void cgroup_add_directory(struct cgroup *cgroup, size_t hierarchy, uint64_t identity)
{
    size_t count = (size_t)__builtin_popcount(cgroup->present);
    size_t at = position(cgroup, hierarchy);
    cgroup->identities = alloc_resized(cgroup->identities, count + 1, sizeof(uint64_t));
    memmove(&cgroup->identities[at + 1], &cgroup->identities[at], (count - at) * sizeof(uint64_t));
    cgroup->identities[at] = identity;
    cgroup->present |= hierarchy_bit(hierarchy);
}

void cgroup_remove_directory(struct cgroup *cgroup, size_t hierarchy)
{
    cgroup->present &= ~hierarchy_bit(hierarchy);
    cgroup->former |= hierarchy_bit(hierarchy);
    size_t count = (size_t)__builtin_popcount(cgroup->present);
    size_t at = position(cgroup, hierarchy);
    memmove(&cgroup->identities[at], &cgroup->identities[at + 1], (count - at) * sizeof(uint64_t));
}

uint64_t cgroup_identity(const struct cgroup *cgroup, size_t hierarchy)
{
    if ((cgroup->present & hierarchy_bit(hierarchy)) == 0)
        return 0;
    return cgroup->identities[position(cgroup, hierarchy)];
}

int cgroup_open(const struct hierarchies *hierarchies, const struct cgroup *cgroup,
                size_t hierarchy, int flags)
{
    char location[PATH_MAX];
    const struct hierarchy *mount = &hierarchies->items[hierarchy];
    if (!cgroup_file_path(mount, cgroup->path, NULL, location))
        return -ENAMETOOLONG;
    int fd = open(location, flags | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    struct cgroup_status status = {0};
    if (cgroup_stat(mount, fd, "", &status) < 0 ||
        status.identity != cgroup_identity(cgroup, hierarchy)) {
        close(fd);
        return -ENOENT;
    }
    return fd;
}

int probe_open_cpu_clock(int cgroup_fd, uint32_t cpu)
{
    struct perf_event_attr counter = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof counter, .config = PERF_COUNT_SW_CPU_CLOCK};
    long fd = syscall(SYS_perf_event_open, &counter, cgroup_fd, (int)cpu, -1,
                      PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC);
    return fd >= 0 ? (int)fd : -errno;
}

bool probe_read_cpu_clock(int fd, uint64_t *ns)
{
    return read(fd, ns, sizeof *ns) == (ssize_t)sizeof *ns;
}

static int register_oom_eventfd(int directory_fd, int event_fd)
{
    int oom_fd = openat(directory_fd, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    if (oom_fd < 0)
        return -errno;
    int control_fd = openat(directory_fd, "cgroup.event_control", O_WRONLY | O_CLOEXEC);
    int status = control_fd >= 0 && dprintf(control_fd, "%d %d", event_fd, oom_fd) > 0 ? 0 : -errno;
    if (control_fd >= 0)
        close(control_fd);
    close(oom_fd);
    return status;
}

int probe_open_oom_eventfd(const struct hierarchies *hierarchies, const struct cgroup *cgroup,
                           size_t hierarchy)
{
    int directory_fd = cgroup_open(hierarchies, cgroup, hierarchy, O_PATH);
    if (directory_fd < 0)
        return directory_fd;
    int event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int status = event_fd >= 0 ? register_oom_eventfd(directory_fd, event_fd) : -errno;
    close(directory_fd);
    if (status < 0 && event_fd >= 0)
        close(event_fd);
    return status < 0 ? status : event_fd;
}
