/* What the agent tells the helper, in the one message that goes that way. */
#ifndef SENSORS_ORDERS_H
#define SENSORS_ORDERS_H

#include "common/config.h"

#include <limits.h>

#define HELPER_NAME "linux_cgroups_sensors"

/* The helper's end of a SOCK_SEQPACKET pair. Libraries may print, so it is not standard output. */
enum { HELPER_SOCKET_FD = 3 };

/* Raise it with any change here or in stream.h: an upgrade can put a new helper by an old agent. */
enum { PROTOCOL_VERSION = 1 };

/* A string that is not set is empty. */
struct helper_settings {
    uint32_t version;
    uid_t uid;
    gid_t gid;
    int64_t timeout_ns;
    int64_t interval_ns[POWER_SOURCE_COUNT]; /* 0 for a source that is off */
    enum bmc_protocol bmc_protocol;
    enum bmc_privilege bmc_privilege;
    char root[PATH_MAX];
    char bmc_host[PATH_MAX];
    char bmc_user[PATH_MAX];
    char bmc_password_file[PATH_MAX];
    char nvml_library[PATH_MAX];
};

/* How long a source may go without a word. */
static inline int64_t helper_settings_timeout_ns(const struct helper_settings *settings,
                                                 enum power_source source)
{
    return settings->interval_ns[source] + settings->timeout_ns;
}

#endif
