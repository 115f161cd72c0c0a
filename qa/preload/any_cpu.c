/* Opens each perf counter on CPU 0, so that a node can seem to have more CPUs than it has. */
#include "syscall_hook.h"

static int before_syscall(struct call *call)
{
    if (call->number == SYS_perf_event_open)
        call->arguments[2] = 0;
    return 0;
}
