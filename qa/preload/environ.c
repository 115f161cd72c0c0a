/* Names each variable that is added to the environment while other threads could be reading it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int setenv(const char *name, const char *value, int replace)
{
    int (*real)(const char *, const char *, int) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "setenv");
    /* The folder has a link for each thread, beside its own two. */
    struct stat threads;
    if (getenv(name) == NULL && stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3)
        fprintf(stderr, "%s was added among threads\n", name);
    return real(name, value, replace);
}
