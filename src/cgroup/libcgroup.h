/* The one use of libcgroup, through calls that are the same from 0.41 to 3. */
#ifndef CGROUP_LIBCGROUP_H
#define CGROUP_LIBCGROUP_H

#include "cgroup/mounts.h"

/* Marks the mounts where it finds the live host's controllers, and adds any that are missing. */
void libcgroup_find_controllers(struct cgroup_mounts *mounts);

#endif
