/* What the agent and the commands agree on about private jobs. See docs/admin/security.md. */
#ifndef COMMON_PRIVACY_H
#define COMMON_PRIVACY_H

#include <stdbool.h>
#include <string.h>

/* The file at the top of a spool or a central folder that is closed to other users. */
#define PRIVATE_MARKER "private"

/* The value of node.privacy where jobs are not private. */
#define PRIVACY_NONE "off"

/* Of the value of Slurm's PrivateData, in which Slurm itself looks only for parts of words. */
static inline bool private_data_hides_jobs(const char *value)
{
    return strcasestr(value, "job") != NULL || strcasestr(value, "usage") != NULL ||
           strcasestr(value, "all") != NULL;
}

#endif
