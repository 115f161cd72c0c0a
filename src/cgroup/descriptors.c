#include "cgroup/descriptors.h"

#include "common/log.h"
#include "common/tally.h"

#include <sys/resource.h>
#include <unistd.h>

/* The reserve covers pmcd's pipes, the journal, one read, and a file for each worker. */
enum { RESERVE = 128, MAX_DESCRIPTORS = 131072 };

void descriptors_init(struct descriptors *descriptors)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;

    size_t total = limit.rlim_cur < MAX_DESCRIPTORS ? limit.rlim_cur : MAX_DESCRIPTORS;
    *descriptors = (struct descriptors){.total = total > RESERVE ? total - RESERVE : 0};
}

int64_t descriptors_room(const struct descriptors *descriptors, enum descriptor_use use)
{
    size_t taken = descriptors->held[DESCRIPTOR_FILE] + descriptors->held[DESCRIPTOR_PROBE];
    size_t set_aside = use == DESCRIPTOR_FILE ? descriptors->total / 8 : 0;
    return (int64_t)descriptors->total - (int64_t)(taken + set_aside);
}

bool descriptors_take(struct descriptors *descriptors, enum descriptor_use use)
{
    if (descriptors_room(descriptors, use) > 0) {
        descriptors->held[use]++;
        return true;
    }
    if (stats_add(STATS_LIMIT_DESCRIPTORS, 1) == 1)
        log_message("short of descriptors: raise pmcd's hard limit on open files");
    return false;
}

void descriptors_release(struct descriptors *descriptors, enum descriptor_use use, int fd)
{
    descriptors->held[use]--;
    if (fd >= 0)
        close(fd);
}
