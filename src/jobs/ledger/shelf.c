#include "jobs/ledger/shelf.h"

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

int shelf_open(struct shelf *shelf, const char *root, const struct record_config *config)
{
    *shelf = (struct shelf){root, open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC), config->dir_mode,
                            config->file_mode};
    return shelf->fd < 0 ? -errno : 0;
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->fd >= 0)
        close(shelf->fd);
    shelf->fd = -1;
}

static char *parent_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL)
        return alloc_string(".");
    return alloc_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

int shelf_sync_name(const struct shelf *shelf, const char *path)
{
    char *parent = parent_of(path);
    int fd = openat(shelf->fd, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file servers cannot sync a folder, having no need to. */
    int status = fd < 0 || (fsync(fd) != 0 && errno != EINVAL) ? -errno : 0;
    if (fd >= 0)
        close(fd);
    free(parent);
    return status;
}

/* Without the umask, not with chmod: another node may need the folder the moment it is there. */
static int make_one_folder(const struct shelf *shelf, const char *path)
{
    mode_t mask = umask(0);
    int status = mkdirat(shelf->fd, path, shelf->dir_mode) != 0 ? -errno : 0;
    umask(mask);
    if (status < 0)
        return status == -EEXIST ? 0 : status;
    if ((shelf->dir_mode & S_ISGID) != 0 && fchmodat(shelf->fd, path, shelf->dir_mode, 0) != 0)
        return -errno;
    return shelf_sync_name(shelf, path);
}

static int make_parents(const struct shelf *shelf, const char *path)
{
    if (strchr(path, '/') == NULL)
        return -ENOENT;
    char *parent = parent_of(path);
    int status = shelf_make_folder(shelf, parent);
    free(parent);
    return status;
}

int shelf_make_folder(const struct shelf *shelf, const char *path)
{
    int status = make_one_folder(shelf, path);
    if (status == -ENOENT && (status = make_parents(shelf, path)) == 0)
        status = make_one_folder(shelf, path);
    return status;
}

static int create_file(const struct shelf *shelf, const char *path, int flags)
{
    mode_t mask = umask(0);
    int fd = openat(shelf->fd, path, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    shelf->file_mode);
    umask(mask);
    if (fd < 0)
        return -errno;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return -EINVAL;
}

int shelf_create(const struct shelf *shelf, const char *path, int flags)
{
    int fd = create_file(shelf, path, flags);
    if (fd == -ENOENT && (fd = make_parents(shelf, path)) == 0)
        fd = create_file(shelf, path, flags);
    return fd;
}

char *shelf_draft_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    return alloc_format("%.*s.%s.draft", (int)(name - path), path, name);
}

int shelf_commit(const struct shelf *shelf, const char *path, int draft_fd, int status)
{
    if (status >= 0 && fsync(draft_fd) != 0)
        status = -errno;
    if (close(draft_fd) != 0 && status >= 0)
        status = -errno;
    char *draft = shelf_draft_of(path);
    if (status >= 0 && renameat(shelf->fd, draft, shelf->fd, path) != 0)
        status = -errno;
    if (status < 0)
        unlinkat(shelf->fd, draft, 0);
    free(draft);
    return status < 0 ? status : shelf_sync_name(shelf, path);
}

int shelf_replace(const struct shelf *shelf, const char *path, const struct text *content)
{
    char *draft = shelf_draft_of(path);
    int fd = shelf_create(shelf, draft, O_WRONLY | O_TRUNC);
    free(draft);
    return fd < 0 ? fd : shelf_commit(shelf, path, fd, file_write_all(fd, content));
}

int64_t shelf_size(const struct shelf *shelf, const char *path)
{
    struct stat status;
    return fstatat(shelf->fd, path, &status, 0) == 0 ? status.st_size : -errno;
}

bool shelf_is_nearly_full(const struct shelf *shelf)
{
    struct statvfs disk;
    if (fstatvfs(shelf->fd, &disk) != 0 || disk.f_frsize == 0)
        return false;
    return disk.f_bavail < MIN(disk.f_blocks / 20, (64 << 20) / disk.f_frsize) ||
           disk.f_favail < MIN(disk.f_files / 20, 1000);
}

int shelf_list(const struct shelf *shelf, const char *folder, const char *prefix,
               const char *suffix, struct name_list *paths)
{
    struct dirent **entries = NULL;
    int count = scandirat(shelf->fd, folder, &entries, NULL, alphasort);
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

void shelf_free_list(struct name_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->names[i]);
    free(paths->names);
    *paths = (struct name_list){0};
}

void shelf_tidy(const struct shelf *shelf, const char *path, size_t levels)
{
    char *parent = parent_of(path);
    if (levels > 0 && (unlinkat(shelf->fd, parent, AT_REMOVEDIR) == 0 || errno == ENOENT))
        shelf_tidy(shelf, parent, levels - 1);
    free(parent);
}

int shelf_lock(const struct shelf *shelf, const char *path, int64_t patience_ns)
{
    int64_t deadline_ns = clock_monotonic() + patience_ns;
    /* Whoever can open a file can lock it, and so could stop the ledger. */
    struct shelf secret = *shelf;
    secret.file_mode = S_IRUSR | S_IWUSR;
    int fd = shelf_create(&secret, path, O_RDWR);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        int error = errno;
        if (error != EWOULDBLOCK || clock_monotonic() >= deadline_ns) {
            close(fd);
            return -error;
        }
        nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL);
    }
    return fd;
}
