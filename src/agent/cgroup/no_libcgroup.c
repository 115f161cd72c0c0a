/* In place of libcgroup.c where there is no libcgroup: the mount table is enough. */
#include "agent/cgroup/libcgroup.h"

void libcgroup_find_controllers(struct cgroup_mounts *mounts)
{
    (void)mounts;
}
