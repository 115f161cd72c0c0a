/* Refuses what SELinux refuses pmcd's domain without our module, and says so on standard error. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    (void)fd, (void)path, (void)mask;
    fputs("refused: a watch\n", stderr);
    errno = EACCES;
    return -1;
}

long syscall(long number, ...)
{
    long words[5];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_sched_setattr) {
        errno = EPERM;
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
