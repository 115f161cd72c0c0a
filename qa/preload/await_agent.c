/*
 * Holds up the removal of a directory until the agent has taken in every event so far, and so has
 * made any last read that was due. Without this, whether it is in time depends on the machine's
 * load. It waits for any agent that it can see, so it is for a rig's own pid namespace.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAUSE_US = 1000, MAX_PAUSES = 20 * 1000 };

/* The kernel cuts a command's name to 15 bytes. The state follows it. */
static const char agent_name[] = " (pmdalinux_cgrou) ";

static bool read_start(const char *pid, const char *file, char *text, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%s/%s", pid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* A worker that a test has made to hang is asleep. */
static bool has_running_thread(const char *pid)
{
    char path[2 * NAME_MAX];
    snprintf(path, sizeof path, "/proc/%s/task", pid);
    DIR *threads = opendir(path);
    bool is_running = false;
    for (const struct dirent *entry; threads != NULL && (entry = readdir(threads)) != NULL;) {
        char text[64];
        snprintf(path, sizeof path, "task/%s/stat", entry->d_name);
        is_running |= read_start(pid, path, text, sizeof text) && strstr(text, ") R ") != NULL;
    }
    if (threads != NULL)
        closedir(threads);
    return is_running;
}

static bool is_awake(const char *pid)
{
    char text[64];
    return read_start(pid, "syscall", text, sizeof text) && strtol(text, NULL, 10) != SYS_ppoll;
}

/* One that a test has stopped or killed is not waited for. An idle one sleeps in ppoll. */
static bool is_busy_agent(const char *pid)
{
    char text[64];
    const char *name = read_start(pid, "stat", text, sizeof text) ? strstr(text, agent_name) : NULL;
    if (name == NULL || strchr("RSD", name[strlen(agent_name)]) == NULL)
        return false;
    /* A worker wakes the main thread before it ends, and that may start another. */
    return is_awake(pid) || has_running_thread(pid) || is_awake(pid);
}

static void await_agent(void)
{
    int saved_errno = errno;
    DIR *processes = opendir("/proc");
    if (processes == NULL)
        abort();
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        for (int i = 0; i < MAX_PAUSES && is_busy_agent(entry->d_name); i++)
            usleep(PAUSE_US);
    }
    closedir(processes);
    errno = saved_errno;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int rmdir(const char *path)
{
    int (*real)(const char *) = dlsym(RTLD_NEXT, "rmdir");
    await_agent();
    return real(path);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int unlinkat(int directory_fd, const char *path, int flags)
{
    int (*real)(int, const char *, int) = dlsym(RTLD_NEXT, "unlinkat");
    if ((flags & AT_REMOVEDIR) != 0)
        await_agent();
    return real(directory_fd, path, flags);
}
