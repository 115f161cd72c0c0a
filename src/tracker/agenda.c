#include "tracker/agenda.h"

#include <sys/epoll.h>

void final_read_queue_check(struct tracker *tracker, struct run *run, enum check_reason reason)
{
    if (run->group == NULL)
        return;
    if (run->check == CHECK_NONE)
        TAILQ_INSERT_TAIL(&tracker->checks, run, check_link);
    if (reason > run->check)
        run->check = (uint8_t)reason;
}

void lifecycle_defer(struct tracker *tracker, struct run *run, uint8_t deferred)
{
    struct run *job = run->job;
    run->deferred |= deferred;
    if (!job->is_pending)
        TAILQ_INSERT_TAIL(&tracker->pending_jobs, job, pending_link);
    job->is_pending = true;
    if (!run->is_pending)
        TAILQ_INSERT_TAIL(&job->pending_steps, run, pending_link);
    run->is_pending = true;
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
