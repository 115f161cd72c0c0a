/*
 * Stands in for a dead directory server and a dead file server. For 30 s it holds up the look-up
 * of the uid in HANG_UID, and any open of stat, io, environ or cmdline of the pid in HANG_PID.
 * HANG_FILE names one more of its files.
 * With SLOW_SCAN set, each directory takes 0.1 s, as if the node had very many.
 * While the file in SLOW_READS exists, each open of a cpu.pressure takes 40 ms.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

static void hang_if(const char *variable, const char *value)
{
    const char *chosen = getenv(variable);
    if (chosen != NULL && strcmp(chosen, value) == 0)
        sleep(30);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found)
{
    int (*real)(uid_t, struct passwd *, char *, size_t, struct passwd **) =
        dlsym(RTLD_NEXT, "getpwuid_r");
    char text[16];
    snprintf(text, sizeof text, "%u", uid);
    hang_if("HANG_UID", text);
    return real(uid, entry, buffer, size, found);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    int (*real)(int, const char *, uint32_t) = dlsym(RTLD_NEXT, "inotify_add_watch");
    if (getenv("SLOW_SCAN") != NULL)
        usleep(100000);
    return real(fd, path, mask);
}

static bool can_block(const char *name)
{
    const char *extra = getenv("HANG_FILE");
    return (extra != NULL && strcmp(name, extra) == 0) || strcmp(name, "stat") == 0 ||
           strcmp(name, "io") == 0 || strcmp(name, "environ") == 0 || strcmp(name, "cmdline") == 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int openat64(int directory_fd, const char *name, int flags, ...)
{
    int (*real)(int, const char *, int, ...) = dlsym(RTLD_NEXT, "openat64");
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = (flags & O_CREAT) != 0 ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    const char *slow = getenv("SLOW_READS");
    if (slow != NULL && strcmp(name, "cpu.pressure") == 0 && access(slow, F_OK) == 0)
        usleep(40000);
    int status_fd = can_block(name) ? real(directory_fd, "status", O_RDONLY | O_CLOEXEC) : -1;
    if (status_fd >= 0) {
        char status[512] = "";
        char *pid =
            read(status_fd, status, sizeof status - 1) > 0 ? strstr(status, "\nPid:\t") : NULL;
        close(status_fd);
        if (pid != NULL) {
            pid += strlen("\nPid:\t");
            pid[strcspn(pid, "\n")] = '\0';
            hang_if("HANG_PID", pid);
        }
    }
    return real(directory_fd, name, flags, mode);
}
