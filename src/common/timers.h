/* One-shot timers on the monotonic clock, in a heap. All zeros is an idle timer or an empty heap.
 */
#ifndef COMMON_TIMERS_H
#define COMMON_TIMERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct timer;
typedef void (*timer_action)(struct timer *timer, void *context);

struct timer {
    int64_t due_ns;
    timer_action action;
    size_t position; /* in the heap, from 1 */
};

struct timers {
    struct timer **heap;
    size_t count;
    size_t capacity;
};

void timers_set(struct timers *timers, struct timer *timer, int64_t due_ns, timer_action action);
void timers_cancel(struct timers *timers, struct timer *timer);

/* INT64_MAX when no timer is set. */
int64_t timers_next_due(const struct timers *timers);

/* Runs the earliest timer if it is due, and says whether it was. */
bool timers_run_one(struct timers *timers, int64_t now_ns, void *context);
void timers_free(struct timers *timers);

#endif
