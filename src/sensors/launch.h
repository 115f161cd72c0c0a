/* Starting the helper. */
#ifndef SENSORS_LAUNCH_H
#define SENSORS_LAUNCH_H

#include "sensors/orders.h"

void sensors_helper_settings(const struct config *config, uid_t uid, gid_t gid,
                             struct helper_settings *settings);

/* Beside the running program. The caller frees it. */
char *find_helper_path(void) __attribute__((returns_nonnull));

/* Returns the socket that the helper writes to, or a negative errno. */
int launch_helper(const char *path, const struct helper_settings *settings, pid_t *pid);

#endif
