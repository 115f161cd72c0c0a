/* How long to wait before starting a failed process again. */
#ifndef SENSORS_BACKOFF_H
#define SENSORS_BACKOFF_H

#include "common/clock.h"

/* Doubles from one interval up to five minutes, and starts afresh after a good spell of work. */
static inline int64_t backoff_next(int64_t last_wait_ns, int64_t interval_ns, int64_t worked_ns)
{
    if (last_wait_ns == 0 || worked_ns >= 30 * interval_ns)
        return interval_ns;
    return 2 * last_wait_ns < 5 * MINUTE ? 2 * last_wait_ns : 5 * MINUTE;
}

#endif
