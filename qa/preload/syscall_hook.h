/* Defines syscall(), which lets the file that includes this change or refuse each call. */
#ifndef QA_PRELOAD_SYSCALL_HOOK_H
#define QA_PRELOAD_SYSCALL_HOOK_H

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

struct call {
    long number;
    long arguments[5];
};

/* Returns 0 to let the call go ahead, or the errno value with which it fails. */
static int before_syscall(struct call *call);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
long syscall(long number, ...)
{
    struct call call = {number};
    long *words = call.arguments;
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof call.arguments / sizeof *words; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    int error = before_syscall(&call);
    if (error != 0) {
        errno = error;
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4]);
}

#endif
