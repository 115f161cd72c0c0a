#include "sensors/helper/bmc.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "sensors/helper/bmc_access.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ipmi_ctx_t context;
static char password[BMC_PASSWORD_SIZE];
static bool is_open;

ipmi_ctx_t bmc_context(void)
{
    return context;
}

bool bmc_timed_out(void)
{
    int error = ipmi_ctx_errnum(context);
    return error == IPMI_ERR_SESSION_TIMEOUT || error == IPMI_ERR_CONNECTION_TIMEOUT ||
           error == IPMI_ERR_DRIVER_TIMEOUT;
}

enum outcome bmc_failed(const char *what)
{
    if (!bmc_timed_out())
        return source_failed("%s: %s", what, ipmi_ctx_errormsg(context));
    is_open = false;
    return source_failed("the BMC does not answer");
}

/* The kernel's driver alone: the library's other ways in probe I/O ports. */
static enum outcome open_device(const struct helper_settings *settings)
{
    char path[PATH_MAX];
    enum outcome outcome = bmc_find_device(settings, path);
    if (outcome != OUTCOME_DONE)
        return outcome;
    if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) != 0)
        return source_failed("cannot open %s: %s", path, strerror(errno));
    is_open = ipmi_ctx_open_inband(context, IPMI_DEVICE_OPENIPMI, 0, 0, 0, path, 0, 0) == 0;
    return is_open ? OUTCOME_DONE : bmc_failed("cannot open the BMC's device");
}

enum outcome bmc_open(const struct helper_settings *settings)
{
    context = alloc_checked(ipmi_ctx_create());
    return settings->bmc_host[0] != '\0' ? bmc_read_password(settings, password)
                                         : open_device(settings);
}

static bool open_session(const struct helper_settings *settings, const char *host,
                         uint8_t cipher_suite)
{
    static const uint8_t levels[] = {[BMC_USER] = IPMI_PRIVILEGE_LEVEL_USER,
                                     [BMC_OPERATOR] = IPMI_PRIVILEGE_LEVEL_OPERATOR,
                                     [BMC_ADMIN] = IPMI_PRIVILEGE_LEVEL_ADMIN};
    uint8_t level = levels[settings->bmc_privilege];
    const char *user = settings->bmc_user[0] != '\0' ? settings->bmc_user : NULL;
    /* The library times a session from its last reply, so the idle time between samples counts. */
    int64_t interval_ns = settings->interval_ns[POWER_DCMI] > 0 ? settings->interval_ns[POWER_DCMI]
                                                                : settings->interval_ns[POWER_SDR];
    unsigned int timeout_ms =
        (unsigned int)((2 * interval_ns + settings->timeout_ns) / MILLISECOND);
    unsigned int resend_ms = (unsigned int)(settings->timeout_ns / MILLISECOND / 5);
    if (settings->bmc_protocol == BMC_IPMI_1_5)
        return ipmi_ctx_open_outofband(context, host, user, password, IPMI_AUTHENTICATION_TYPE_MD5,
                                       level, timeout_ms, resend_ms, 0, 0) == 0;
    /* Asks for the level by name, as ipmitool does: many BMCs mistake "the highest". */
    return ipmi_ctx_open_outofband_2_0(
               context, host, user, password, NULL, 0, level, cipher_suite, timeout_ms, resend_ms,
               IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_OPEN_SESSION_PRIVILEGE, 0) == 0;
}

/* Both cipher suites encrypt. New BMCs have only 17, and old ones only 3. */
enum outcome bmc_log_in(const struct helper_settings *settings)
{
    if (is_open)
        return OUTCOME_DONE;
    char *host = bmc_host_name(settings);
    is_open = open_session(settings, host, 17);
    if (!is_open && settings->bmc_protocol == BMC_IPMI_2_0 &&
        ipmi_ctx_errnum(context) != IPMI_ERR_PASSWORD_INVALID &&
        ipmi_ctx_errnum(context) != IPMI_ERR_CONNECTION_TIMEOUT)
        is_open = open_session(settings, host, 3);
    explicit_bzero(password, sizeof password);
    free(host);
    return is_open ? OUTCOME_DONE : bmc_failed("cannot log in to the BMC");
}

/* A BMC has only a few sessions to give. */
void bmc_close(void)
{
    if (is_open)
        ipmi_ctx_close(context);
}
