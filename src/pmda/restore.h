/* At start-up, gives the cgroups that still exist their old names, ids and start times. */
#ifndef PMDA_RESTORE_H
#define PMDA_RESTORE_H

#include "pmda/registry.h"

/* Call once, after tracker_start. Errors are negative PCP codes. */
int registry_restore(struct registry *registry);

#endif
