/* What libcgroup knows of the mounts, where the agent is built with it. */
#ifndef AGENT_CGROUP_LIBCGROUP_H
#define AGENT_CGROUP_LIBCGROUP_H

#include "agent/cgroup/mounts.h"

/* Marks the mounts where it finds the live host's controllers, and adds any that are missing. */
void libcgroup_find_controllers(struct cgroup_mounts *mounts);

#endif
