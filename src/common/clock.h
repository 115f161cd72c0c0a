/* Times, all in nanoseconds. */
#ifndef COMMON_CLOCK_H
#define COMMON_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* pmcd stamps a result at most this long after an agent has read its clocks. */
#define MAX_STAMP_DELAY_NS (5 * SECOND)

/* Half-open. */
struct period {
    int64_t since_ns;
    int64_t until_ns;
};

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline int64_t clock_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}

/* When the host booted, by the wall clock as it is now. It changes only when that clock is set. */
static inline int64_t clock_boot_time(void)
{
    for (;;) {
        int64_t before_ns = clock_read(CLOCK_BOOTTIME);
        int64_t wall_ns = clock_wall();
        if (clock_read(CLOCK_BOOTTIME) - before_ns < 10 * MILLISECOND)
            return wall_ns - before_ns;
    }
}

/* A length of 0 or less is no wait. */
static inline void clock_sleep(int64_t length_ns)
{
    if (length_ns > 0)
        nanosleep(&(struct timespec){length_ns / SECOND, length_ns % SECOND}, NULL);
}

/* Rounds up, so that a wait of this length never ends early. */
static inline int clock_milliseconds_until(int64_t monotonic_ns)
{
    int64_t left_ns = monotonic_ns - clock_monotonic();
    if (left_ns <= 0)
        return 0;
    return (int)(((left_ns < HOUR ? left_ns : HOUR) + MILLISECOND - 1) / MILLISECOND);
}

struct event_rate {
    uint32_t second;
    uint32_t count;
};

/* Counts an event, and says whether this second has had too many. */
static inline bool event_rate_exceeds(struct event_rate *rate, uint32_t per_second)
{
    uint32_t second = (uint32_t)(clock_monotonic() / SECOND);
    if (rate->second != second)
        *rate = (struct event_rate){.second = second};
    return ++rate->count > per_second;
}

#endif
