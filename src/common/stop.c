#include "common/stop.h"

#include "common/alloc.h"

static volatile sig_atomic_t requested;

static void request(int signal_number)
{
    (void)signal_number;
    requested = 1;
}

sigset_t stop_catch_signals(void)
{
    static const int stops[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    sigset_t while_waiting;
    sigemptyset(&blocked);
    sigemptyset(&while_waiting);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction old;
        sigaction(stops[i], NULL, &old);
        if (stops[i] == SIGHUP && old.sa_handler == SIG_IGN)
            continue;
        sigaddset(&blocked, stops[i]);
        sigaction(stops[i], &(struct sigaction){.sa_handler = request}, NULL);
    }
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return while_waiting;
}

bool stop_was_requested(void)
{
    return requested != 0;
}
