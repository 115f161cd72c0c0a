/* Finding the BMC, and its password. */
#ifndef HELPER_BMC_ACCESS_H
#define HELPER_BMC_ACCESS_H

#include "sensors/helper/source.h"

enum { BMC_PASSWORD_SIZE = 21 };

/* The kernel driver's device file. Absent only if the node shows no sign of a BMC. */
enum outcome bmc_find_device(const struct helper_settings *settings, char path[PATH_MAX]);

/* bmc_host, with {host} replaced. The caller frees it. */
char *bmc_host_name(const struct helper_settings *settings) __attribute__((returns_nonnull));

/* Empty if no file is named. No message holds the password, or the setting, which may be one. */
enum outcome bmc_read_password(const struct helper_settings *settings,
                               char password[BMC_PASSWORD_SIZE]);

#endif
