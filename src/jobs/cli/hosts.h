/* Lists of hosts, as people type them. */
#ifndef JOBS_CLI_HOSTS_H
#define JOBS_CLI_HOSTS_H

#include "jobs/pcp/host_poller.h"

/*
 * Adds a list as Slurm writes it, or those in a file: "@FILE", "@-", or a path with a "/".
 * As an option's `set`, it returns null or what is wrong with the value.
 */
const char *hosts_add(struct hosts *hosts, const char *value);
/* Whether the value is such a list, and not one address for libpcp, which the second adds. */
bool hosts_is_list(const char *value);
void hosts_add_address(struct hosts *hosts, const char *address);
void hosts_free(struct hosts *hosts);

#endif
