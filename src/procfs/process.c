#include "procfs/process.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* the same on every architecture that PCP runs on */
#endif

int process_open(const char *root, uint32_t pid)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/proc/%u", root, pid) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 ? fd : -errno;
}

int process_read(int process_fd, const char *name, size_t limit, struct text *content)
{
    return file_read_at(process_fd, name, limit, content);
}

static int read_status(int process_fd, struct process_status *status)
{
    struct text content = {0};
    int result = process_read(process_fd, "status", STATUS_HEAD_BYTES, &content);
    if (result == 0 && !process_parse_status(text_string(&content), status))
        result = -EINVAL;
    text_free(&content);
    return result;
}

int process_read_status(const char *root, uint32_t pid, struct process_status *status)
{
    int process_fd = process_open(root, pid);
    if (process_fd < 0)
        return process_fd;
    int result = read_status(process_fd, status);
    close(process_fd);
    return result;
}

void process_read_cgroups(const char *root, uint32_t pid, struct text *content)
{
    int process_fd = process_open(root, pid);
    if (process_fd < 0)
        return;
    process_read(process_fd, "cgroup", CGROUP_BYTES, content);
    close(process_fd);
}

/* The kernel gives the file to root when a process has gained privileges or asked for secrecy. */
static bool is_open_to(int process_fd, uid_t reader)
{
    struct process_status status = {0};
    struct stat file;
    struct stat directory;
    return reader == 0 || (read_status(process_fd, &status) == 0 && status.uid == reader &&
                           status.has_one_uid && fstatat(process_fd, "environ", &file, 0) == 0 &&
                           fstat(process_fd, &directory) == 0 && file.st_uid == directory.st_uid);
}

int process_read_environment(int process_fd, uid_t reader, size_t limit, struct text *content)
{
    /* Before and after, since an exec in between can change whose secrets these are. */
    if (!is_open_to(process_fd, reader))
        return -EACCES;
    int result = process_read(process_fd, "environ", limit, content);
    if (result == 0 && !is_open_to(process_fd, reader))
        result = -EACCES;
    if (result < 0)
        text_free(content);
    return result;
}

int process_open_pidfd(uint32_t pid)
{
    long fd = syscall(SYS_pidfd_open, (pid_t)pid, 0U);
    return fd >= 0 ? (int)fd : -errno;
}
