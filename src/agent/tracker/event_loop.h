/*
 * One-shot timers on the monotonic clock, in a heap. All zeros is an idle timer or an empty heap.
 */
#ifndef AGENT_TRACKER_EVENT_LOOP_H
#define AGENT_TRACKER_EVENT_LOOP_H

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

struct tracker;

/* A descriptor in the tracker's epoll set. */
struct poll_source {
    int fd; /* negative when closed */
    void (*ready)(struct tracker *tracker, struct poll_source *source);
};

/* Takes over `fd`, for which the caller holds a DESCRIPTOR_PROBE. */
void poll_source_add(struct tracker *tracker, struct poll_source *source, int fd);
void poll_source_close(struct tracker *tracker, struct poll_source *source);

#endif
