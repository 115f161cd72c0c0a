#include "jobs/ledger/directory.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

int directory_open(struct directory *directory, const char *root,
                   const struct record_config *config)
{
    *directory = (struct directory){root, open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                    config->dir_mode, config->file_mode};
    return directory->fd < 0 ? -errno : 0;
}

void directory_close(struct directory *directory)
{
    if (directory->fd >= 0)
        close(directory->fd);
    directory->fd = -1;
}

static char *parent_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL)
        return alloc_string(".");
    return alloc_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

int directory_sync_name(const struct directory *directory, const char *path)
{
    char *parent = parent_of(path);
    int fd = openat(directory->fd, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file servers cannot sync a folder, having no need to. */
    int status = fd < 0 || (fsync(fd) != 0 && errno != EINVAL) ? -errno : 0;
    if (fd >= 0)
        close(fd);
    free(parent);
    return status;
}

/* Without the umask, not with chmod: another node may need the folder the moment it is there. */
static int make_one_folder(const struct directory *directory, const char *path)
{
    mode_t mask = umask(0);
    int status = mkdirat(directory->fd, path, directory->dir_mode) != 0 ? -errno : 0;
    umask(mask);
    if (status < 0)
        return status == -EEXIST ? 0 : status;
    if ((directory->dir_mode & S_ISGID) != 0 &&
        fchmodat(directory->fd, path, directory->dir_mode, 0) != 0)
        return -errno;
    return directory_sync_name(directory, path);
}

static int make_parents(const struct directory *directory, const char *path)
{
    if (strchr(path, '/') == NULL)
        return -ENOENT;
    char *parent = parent_of(path);
    int status = directory_make_folder(directory, parent);
    free(parent);
    return status;
}

int directory_make_folder(const struct directory *directory, const char *path)
{
    int status = make_one_folder(directory, path);
    if (status == -ENOENT && (status = make_parents(directory, path)) == 0)
        status = make_one_folder(directory, path);
    return status;
}

static int create_file(const struct directory *directory, const char *path, int flags)
{
    mode_t mask = umask(0);
    int fd = openat(directory->fd, path, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    directory->file_mode);
    umask(mask);
    if (fd < 0)
        return -errno;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return -EINVAL;
}

int directory_create(const struct directory *directory, const char *path, int flags)
{
    int fd = create_file(directory, path, flags);
    if (fd == -ENOENT && (fd = make_parents(directory, path)) == 0)
        fd = create_file(directory, path, flags);
    return fd;
}

char *directory_temporary_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    return alloc_format("%.*s.%s.draft", (int)(name - path), path, name);
}

int directory_commit(const struct directory *directory, const char *path, int draft_fd, int status)
{
    if (status >= 0 && fsync(draft_fd) != 0)
        status = -errno;
    if (close(draft_fd) != 0 && status >= 0)
        status = -errno;
    char *draft = directory_temporary_name(path);
    if (status >= 0 && renameat(directory->fd, draft, directory->fd, path) != 0)
        status = -errno;
    if (status < 0)
        unlinkat(directory->fd, draft, 0);
    free(draft);
    return status < 0 ? status : directory_sync_name(directory, path);
}

int directory_replace(const struct directory *directory, const char *path,
                      const struct text *content)
{
    char *draft = directory_temporary_name(path);
    int fd = directory_create(directory, draft, O_WRONLY | O_TRUNC);
    free(draft);
    return fd < 0 ? fd : directory_commit(directory, path, fd, file_write_all(fd, content));
}

int64_t directory_size(const struct directory *directory, const char *path)
{
    struct stat status;
    return fstatat(directory->fd, path, &status, 0) == 0 ? status.st_size : -errno;
}

bool directory_is_nearly_full(const struct directory *directory)
{
    struct statvfs disk;
    if (fstatvfs(directory->fd, &disk) != 0 || disk.f_frsize == 0)
        return false;
    return disk.f_bavail < MIN(disk.f_blocks / 20, (64 << 20) / disk.f_frsize) ||
           disk.f_favail < MIN(disk.f_files / 20, 1000);
}

int directory_list(const struct directory *directory, const char *folder, const char *prefix,
                   const char *suffix, struct name_list *paths)
{
    struct dirent **entries = NULL;
    int count = scandirat(directory->fd, folder, &entries, NULL, alphasort);
    if (count < 0)
        return errno == ENOENT ? 0 : -errno;
    paths->names = alloc_resized(paths->names, paths->count + (size_t)count + 1, sizeof(char *));
    for (int i = 0; i < count; i++) {
        const char *rest = entries[i]->d_name;
        if (rest[0] != '.' && scan_literal(&rest, prefix) && scan_ends_with(rest, suffix))
            paths->names[paths->count++] = alloc_format("%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

void directory_remove_empty(const struct directory *directory, const char *path, size_t levels)
{
    char *parent = parent_of(path);
    if (levels > 0 && (unlinkat(directory->fd, parent, AT_REMOVEDIR) == 0 || errno == ENOENT))
        directory_remove_empty(directory, parent, levels - 1);
    free(parent);
}

int directory_lock(const struct directory *directory, const char *path, int64_t timeout_ns)
{
    int64_t deadline_ns = clock_monotonic() + timeout_ns;
    /* Whoever can open a file can lock it, and so could stop the ledger. */
    struct directory secret = *directory;
    secret.file_mode = S_IRUSR | S_IWUSR;
    int fd = directory_create(&secret, path, O_RDWR);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        int error = errno;
        if (error != EWOULDBLOCK || clock_monotonic() >= deadline_ns) {
            close(fd);
            return -error;
        }
        clock_sleep(5 * MILLISECOND);
    }
    return fd;
}
