/* Opens each perf counter on CPU 0, so that a node can seem to have more CPUs than it has. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
long syscall(long number, ...)
{
    long words[5];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], number == SYS_perf_event_open ? 0 : words[2], words[3],
                words[4]);
}
