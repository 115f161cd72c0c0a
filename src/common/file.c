#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* the same on every architecture that PCP runs on */
#endif

int file_read(const char *path, size_t limit, struct text *content)
{
    return file_read_at(AT_FDCWD, path, limit, content);
}

int file_read_at(int directory_fd, const char *path, size_t limit, struct text *content)
{
    text_truncate(content, 0);
    int fd = openat(directory_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = file_read_all(fd, limit, content);
    close(fd);
    return status;
}

int file_read_all(int fd, size_t limit, struct text *content)
{
    int status = 0;
    while (content->length < limit) {
        char block[8192];
        size_t room = limit - content->length;
        ssize_t length = read(fd, block, room < sizeof block ? room : sizeof block);
        if (length < 0)
            status = -errno;
        if (length <= 0)
            break;
        text_append_bytes(content, block, (size_t)length);
    }
    return status;
}

int file_write_all(int fd, const struct text *content)
{
    for (size_t done = 0; done < content->length;) {
        ssize_t length = write(fd, content->data + done, content->length - done);
        if (length < 0 && errno != EINTR)
            return -errno;
        if (length > 0)
            done += (size_t)length;
    }
    return 0;
}

bool file_has_vanished(int error)
{
    return error == -ENOENT || error == -ENODEV || error == -ESRCH || error == -ENOTDIR;
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

glob_t file_find(const char *root, const char *pattern)
{
    struct text whole = {0};
    for (const char *at = root; *at != '\0'; at++)
        text_append_format(&whole, "%s%c", strchr("*?[\\", *at) != NULL ? "\\" : "", *at);
    text_append(&whole, pattern);
    glob_t found = {0};
    if (glob(whole.data, GLOB_NOSORT, NULL, &found) == 0)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_paths);
    text_free(&whole);
    return found;
}

int file_open_pidfd(uint32_t pid)
{
    long fd = syscall(SYS_pidfd_open, (pid_t)pid, 0U);
    return fd >= 0 ? (int)fd : -errno;
}
