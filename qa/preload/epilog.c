/* Renames a Prolog's record that has an exit code, as the Epilog would, just as it is opened. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool has_exit_code(int fd)
{
    static const char name[] = "SLURM_JOB_EXIT_CODE2=";
    char record[512];
    ssize_t length = pread(fd, record, sizeof record, 0);
    return length > 0 && memmem(record, (size_t)length, name, strlen(name)) != NULL;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int openat64(int directory_fd, const char *path, int flags, ...)
{
    int (*real)(int, const char *, int, ...) = dlsym(RTLD_NEXT, "openat64");
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = (flags & O_CREAT) != 0 ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    const char *record = strstr(path, "/run/linux_cgroups/slurm-");
    int fd =
        record != NULL && strchr(record, '.') == NULL ? real(directory_fd, path, O_RDONLY) : -1;
    if (fd >= 0) {
        char ended[PATH_MAX];
        snprintf(ended, sizeof ended, "%s.ended", path);
        if (has_exit_code(fd))
            rename(path, ended);
        close(fd);
    }
    return real(directory_fd, path, flags, mode);
}
