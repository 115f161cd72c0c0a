/* The agent as pmcd sees it: the methods that answer its requests. One to a process. */
#ifndef AGENT_PMDA_AGENT_H
#define AGENT_PMDA_AGENT_H

#include "agent/pmda/compat.h"
#include "common/config.h"

void agent_install_methods(pmdaInterface *dispatch);

/*
 * Becomes `user`, unless that is null, and scans the node, so call it after pmdaConnect. Errors are
 * negative PCP codes.
 */
int agent_start(int pmda_domain, const struct config *config, const char *user);
void agent_stop(void);

/*
 * Call agent_dispatch after each request, when either of these is readable, and at the monotonic
 * time that the last call returned.
 */
int agent_tracker_fd(void);
int agent_sensors_fd(void);
int64_t agent_dispatch(bool tracker_is_readable, bool sensors_are_readable);

#endif
