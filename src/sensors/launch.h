/* Starting the helper. */
#ifndef SENSORS_LAUNCH_H
#define SENSORS_LAUNCH_H

#include "sensors/orders.h"

void launch_write_orders(const struct config *config, uid_t uid, gid_t gid, struct orders *orders);

/* Beside the running program. The caller frees it. */
char *launch_helper_path(void) __attribute__((returns_nonnull));

/* Returns the socket that the helper writes to, or a negative errno. */
int launch_helper(const char *path, const struct orders *orders, pid_t *pid);

#endif
