#include "cgroup/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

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
