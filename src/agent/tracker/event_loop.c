#include "agent/tracker/event_loop.h"

#include "agent/tracker/tracker.h"
#include "common/alloc.h"

#include <stdlib.h>
#include <sys/epoll.h>

static void put(struct timers *timers, struct timer *timer, size_t position)
{
    timers->heap[position] = timer;
    timer->position = position;
}

static void sift(struct timers *timers, struct timer *timer, size_t position)
{
    struct timer **heap = timers->heap;
    for (; position > 1 && heap[position / 2]->due_ns > timer->due_ns; position /= 2)
        put(timers, heap[position / 2], position);
    for (size_t child = position * 2; child <= timers->count; child = position * 2) {
        if (child < timers->count && heap[child + 1]->due_ns < heap[child]->due_ns)
            child++;
        if (heap[child]->due_ns >= timer->due_ns)
            break;
        put(timers, heap[child], position);
        position = child;
    }
    put(timers, timer, position);
}

void timers_set(struct timers *timers, struct timer *timer, int64_t due_ns, timer_action action)
{
    timers_cancel(timers, timer);
    timer->due_ns = due_ns;
    timer->action = action;
    timers->count++;
    timers->heap =
        alloc_room(timers->heap, &timers->capacity, timers->count + 1, sizeof(struct timer *));
    sift(timers, timer, timers->count);
}

void timers_cancel(struct timers *timers, struct timer *timer)
{
    if (timer->position == 0)
        return;
    struct timer *last = timers->heap[timers->count--];
    if (last != timer)
        sift(timers, last, timer->position);
    timer->position = 0;
}

int64_t timers_next_due(const struct timers *timers)
{
    return timers->count > 0 ? timers->heap[1]->due_ns : INT64_MAX;
}

bool timers_run_one(struct timers *timers, int64_t now_ns, void *context)
{
    if (timers->count == 0 || timers->heap[1]->due_ns > now_ns)
        return false;
    struct timer *timer = timers->heap[1];
    timers_cancel(timers, timer);
    timer->action(timer, context);
    return true;
}

void timers_free(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){0};
}

void poll_source_add(struct tracker *tracker, struct poll_source *source, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = source};
    if (fd >= 0 && epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0)
        source->fd = fd;
    else
        descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE, fd);
}

void poll_source_close(struct tracker *tracker, struct poll_source *source)
{
    if (source->fd < 0)
        return;
    epoll_ctl(tracker->epoll_fd, EPOLL_CTL_DEL, source->fd, NULL);
    descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE, source->fd);
    source->fd = -1;
}
