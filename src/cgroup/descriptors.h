/* The process's budget of descriptors. Running short makes reads slower, never wrong. */
#ifndef CGROUP_DESCRIPTORS_H
#define CGROUP_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum descriptor_use {
    DESCRIPTOR_FILE,  /* a cgroup file kept open, for speed */
    DESCRIPTOR_PROBE, /* a per-CPU counter, or a notice of an exit or an OOM */
    DESCRIPTOR_USE_COUNT
};

struct descriptors {
    size_t total;
    size_t held[DESCRIPTOR_USE_COUNT];
};

/* Raises the soft limit to the hard one. */
void descriptors_init(struct descriptors *descriptors);

/* How many more may be held. Files leave some for probes, and this is negative when they must
 * yield. */
int64_t descriptors_room(const struct descriptors *descriptors, enum descriptor_use use);

/* Reserves room for one more, if there is any. */
bool descriptors_take(struct descriptors *descriptors, enum descriptor_use use);

/* Gives the room back, and closes `fd` unless it is negative. */
void descriptors_release(struct descriptors *descriptors, enum descriptor_use use, int fd);

#endif
