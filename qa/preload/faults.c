/*
 * Makes one call that changes a file go wrong: write, pwrite, fsync, fdatasync, syncfs,
 * ftruncate, or a form of mkdir, rename or unlink. Writes to anything but a regular file are not
 * counted.
 *
 *   FAULT_UNDER    only paths that start with this count
 *   FAULT_AT       the Nth such call of a process is the one
 *   FAULT_KIND     kill (the default), hang, or full: ENOSPC from then on. A write is half done
 *   FAULT_WITNESS  a file that is made when it strikes; once it exists, no more is killed or hung
 *
 * With a sanitized program, set ASAN_OPTIONS=verify_asan_link_order=0.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value != NULL ? value : otherwise;
}

static bool is_kind(const char *kind)
{
    return strcmp(setting("FAULT_KIND", "kill"), kind) == 0;
}

/* `name` is relative to the descriptor, or empty for the descriptor itself. */
static bool is_watched(int fd, const char *name)
{
    char entry[64] = "/proc/self/cwd";
    char whole[2 * PATH_MAX] = "";
    if (fd != AT_FDCWD)
        snprintf(entry, sizeof entry, "/proc/self/fd/%d", fd);
    if (name[0] != '/' && readlink(entry, whole, PATH_MAX) < 0)
        return false;
    size_t length = strlen(whole);
    snprintf(whole + length, sizeof whole - length, "%s%s", name[0] != '/' ? "/" : "", name);
    const char *under = setting("FAULT_UNDER", "/");
    return strncmp(whole, under, strlen(under)) == 0;
}

static bool is_due(int fd, const char *name)
{
    static long calls;
    long at = strtol(setting("FAULT_AT", "0"), NULL, 10);
    if (at <= 0 || !is_watched(fd, name) || ++calls < at)
        return false;
    const char *witness = getenv("FAULT_WITNESS");
    bool first = witness == NULL || mknod(witness, S_IFREG | 0644, 0) == 0;
    return first || is_kind("full");
}

static int strike(void)
{
    if (is_kind("kill"))
        raise(SIGKILL);
    while (is_kind("hang"))
        pause();
    errno = ENOSPC;
    return -1;
}

static bool is_write_due(int fd)
{
    struct stat status;
    return fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           is_due(fd, "");
}

/* These free space, so a full disk does not stop them. */
static void before_freeing(int fd, const char *name)
{
    if (!is_kind("full") && is_due(fd, name))
        strike();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
ssize_t write(int fd, const void *bytes, size_t count)
{
    if (!is_write_due(fd))
        return REAL(write)(fd, bytes, count);
    REAL(write)(fd, bytes, count / 2);
    return strike();
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset)
{
    if (!is_write_due(fd))
        return REAL(pwrite64)(fd, bytes, count, offset);
    REAL(pwrite64)(fd, bytes, count / 2, offset);
    return strike();
}

int fsync(int fd)
{
    return is_due(fd, "") ? strike() : REAL(fsync)(fd);
}

int fdatasync(int fd)
{
    return is_due(fd, "") ? strike() : REAL(fdatasync)(fd);
}

int syncfs(int fd)
{
    return is_due(fd, "") ? strike() : REAL(syncfs)(fd);
}

int ftruncate64(int fd, off64_t length)
{
    before_freeing(fd, "");
    return REAL(ftruncate64)(fd, length);
}

int mkdirat(int fd, const char *path, mode_t mode)
{
    return faccessat(fd, path, F_OK, 0) != 0 && is_due(fd, path) ? strike()
                                                                 : REAL(mkdirat)(fd, path, mode);
}

int mkdir(const char *path, mode_t mode)
{
    return mkdirat(AT_FDCWD, path, mode);
}

int renameat(int from_fd, const char *from, int to_fd, const char *to)
{
    return is_due(to_fd, to) ? strike() : REAL(renameat)(from_fd, from, to_fd, to);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int fd, const char *path, int flags)
{
    before_freeing(fd, path);
    return REAL(unlinkat)(fd, path, flags);
}

int unlink(const char *path)
{
    return unlinkat(AT_FDCWD, path, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
