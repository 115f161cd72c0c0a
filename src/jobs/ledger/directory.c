#include "jobs/ledger/directory.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/privacy.h"
#include "common/scan.h"
#include "jobs/ledger/decompress.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

int directory_open(struct directory *directory, const char *root,
                   const struct record_config *config)
{
    *directory = (struct directory){root, open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                    config->dir_mode, config->file_mode, config->privacy};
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
    if (directory->syncs_later)
        return 0;
    char *parent = parent_of(path);
    int fd = openat(directory->fd, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file servers cannot sync a folder, having no need to. */
    int status = fd < 0 || (fsync(fd) != 0 && errno != EINVAL) ? -errno : 0;
    if (fd >= 0)
        close(fd);
    free(parent);
    return status;
}

int directory_sync_all(const struct directory *directory)
{
    return syncfs(directory->fd) != 0 ? -errno : 0;
}

bool directory_is_written_back(const struct directory *directory, const char *path)
{
    struct stat file;
    return fstatat(directory->fd, path, &file, 0) == 0 &&
           clock_wall() - file.st_mtime * SECOND > HOUR;
}

bool directory_is_private(const struct directory *directory)
{
    if (directory->privacy != PRIVACY_AUTO)
        return directory->privacy == PRIVACY_ON;
    return directory_size(directory, PRIVATE_MARKER) >= 0;
}

static int close_to_others(const struct directory *directory, const char *path)
{
    struct stat folder;
    if (fstatat(directory->fd, path, &folder, 0) != 0)
        return errno == ENOENT ? 0 : -errno;
    bool is_closed =
        (folder.st_mode & S_IRWXO) == 0 ||
        fchmodat(directory->fd, path, folder.st_mode & ALLPERMS & ~(mode_t)S_IRWXO, 0) == 0;
    return is_closed ? 0 : -errno;
}

int directory_make_private(const struct directory *directory)
{
    /* The marker comes first, so that a year which is made meanwhile is closed too. */
    int status = 0;
    if (directory_size(directory, PRIVATE_MARKER) < 0) {
        int fd = directory_create(directory, PRIVATE_MARKER, O_RDONLY);
        status = fd < 0 ? fd : directory_sync_name(directory, PRIVATE_MARKER);
        if (fd >= 0)
            close(fd);
    }
    struct name_list folders = {0};
    int listed = directory_list(directory, ".", "", "", &folders);
    for (size_t i = 0; i < folders.count; i++) {
        const char *name = strrchr(folders.names[i], '/') + 1;
        bool is_year = strlen(name) == 4 && strspn(name, "0123456789") == 4;
        int closed = is_year || strcmp(name, "state") == 0 ? close_to_others(directory, name) : 0;
        status = MIN(status, closed);
    }
    name_list_free(&folders);
    return MIN(status, listed);
}

/* Without the umask, not with chmod: another node may need the folder the moment it is there. */
static int make_one_folder(const struct directory *directory, const char *path)
{
    mode_t mode = directory->dir_mode;
    if (strchr(path, '/') == NULL && directory_is_private(directory))
        mode &= ~(mode_t)S_IRWXO;
    mode_t mask = umask(0);
    int status = mkdirat(directory->fd, path, mode) != 0 ? -errno : 0;
    umask(mask);
    if (status < 0)
        return status == -EEXIST ? 0 : status;
    if ((mode & S_ISGID) != 0 && fchmodat(directory->fd, path, mode, 0) != 0)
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
    if (status >= 0 && !directory->syncs_later && fsync(draft_fd) != 0)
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

/* What should stay free: a part of the disk, up to a limit. */
struct margin {
    uint64_t percent;
    uint64_t max_bytes;
    uint64_t max_files;
};

static const struct margin for_records = {5, 64 << 20, 1000};
static const struct margin low_mark = {10, 1024 << 20, 10000};
static const struct margin after_removal = {15, 1536 << 20, 15000};

/* Negative where there is room to spare. A file system may not tell its size, or count no files. */
static struct disk_space lacking(const struct directory *directory, struct margin margin)
{
    struct disk_space lack = {INT64_MIN, INT64_MIN};
    struct statvfs disk;
    if (fstatvfs(directory->fd, &disk) != 0)
        return lack;
    uint64_t block = disk.f_frsize;
    if (disk.f_blocks > 0 && block > 0)
        lack.bytes = (int64_t)MIN(disk.f_blocks * block / 100 * margin.percent, margin.max_bytes) -
                     (int64_t)(MIN(disk.f_bavail, INT64_MAX / block) * block);
    if (disk.f_files > 0)
        lack.files = (int64_t)MIN(disk.f_files / 100 * margin.percent, margin.max_files) -
                     (int64_t)MIN(disk.f_favail, INT64_MAX);
    return lack;
}

bool directory_has_room(const struct directory *directory, size_t archive_bytes)
{
    struct disk_space lack = lacking(directory, for_records);
    return lack.bytes + (int64_t)archive_bytes <= 0 && lack.files <= 0;
}

bool directory_is_nearly_full(const struct directory *directory)
{
    return !directory_has_room(directory, 0);
}

bool directory_is_low(const struct directory *directory)
{
    struct disk_space lack = lacking(directory, low_mark);
    return lack.bytes > 0 || lack.files > 0;
}

struct disk_space directory_shortfall(const struct directory *directory)
{
    struct disk_space lack = lacking(directory, low_mark);
    struct disk_space wanted = lacking(directory, after_removal);
    return (struct disk_space){lack.bytes > 0 ? wanted.bytes : 0,
                               lack.files > 0 ? wanted.files : 0};
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A day's folder has a folder for each job, so only the names that match are sorted. */
int directory_list(const struct directory *directory, const char *folder, const char *prefix,
                   const char *suffix, struct name_list *paths)
{
    struct dirent **entries = NULL;
    int count = scandirat(directory->fd, folder, &entries, NULL, NULL);
    if (count < 0)
        return errno == ENOENT ? 0 : -errno;
    size_t first = paths->count;
    paths->names = alloc_resized(paths->names, first + (size_t)count + 1, sizeof(char *));
    for (int i = 0; i < count; i++) {
        const char *rest = entries[i]->d_name;
        if (rest[0] != '.' && scan_literal(&rest, prefix) && plain_name_ends_with(rest, suffix))
            paths->names[paths->count++] = alloc_format("%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    qsort(paths->names + first, paths->count - first, sizeof(char *), compare_names);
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

bool directory_is_in_memory(const struct directory *directory)
{
    struct statfs disk;
    return fstatfs(directory->fd, &disk) == 0 &&
           (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC);
}
