/* Refuses what SELinux refuses pmcd's domain without our module, and says so on standard error. */
#include "syscall_hook.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/inotify.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    (void)fd, (void)path, (void)mask;
    fputs("refused: a watch\n", stderr);
    errno = EACCES;
    return -1;
}

static int before_syscall(struct call *call)
{
    return call->number == SYS_sched_setattr ? EPERM : 0;
}
