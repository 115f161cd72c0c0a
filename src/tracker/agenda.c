#include "tracker/agenda.h"

#include <sys/epoll.h>

void agenda_check(struct tracker *tracker, struct unit *unit, enum check_reason reason)
{
    if (unit->group == NULL)
        return;
    if (unit->check == CHECK_NONE)
        TAILQ_INSERT_TAIL(&tracker->checks, unit, check_link);
    if (reason > unit->check)
        unit->check = (uint8_t)reason;
}

void agenda_chores(struct tracker *tracker, struct unit *unit, uint8_t chores)
{
    struct unit *job = unit->job;
    unit->chores |= chores;
    if (!job->on_agenda)
        TAILQ_INSERT_TAIL(&tracker->agenda, job, agenda_link);
    job->on_agenda = true;
    if (!unit->on_agenda)
        TAILQ_INSERT_TAIL(&job->steps_on_agenda, unit, agenda_link);
    unit->on_agenda = true;
}

void notice_open(struct tracker *tracker, struct notice *notice, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = notice};
    if (fd >= 0 && epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0)
        notice->fd = fd;
    else
        descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE, fd);
}

void notice_close(struct tracker *tracker, struct notice *notice)
{
    if (notice->fd < 0)
        return;
    epoll_ctl(tracker->epoll_fd, EPOLL_CTL_DEL, notice->fd, NULL);
    descriptors_release(&tracker->reader.descriptors, DESCRIPTOR_PROBE, notice->fd);
    notice->fd = -1;
}
