/*
 * At start-up, reads the journal: cgroups that still exist get their old names, ids and start
 * times, and runs that had ended are listed again.
 */
#ifndef AGENT_PMDA_RESTORE_H
#define AGENT_PMDA_RESTORE_H

#include "agent/pmda/registry.h"

/* Call once, after tracker_start. Errors are negative PCP codes. */
int registry_restore(struct registry *registry);

#endif
