/* Takes the place of ipmi.c in a build without libfreeipmi. */
#include "agent/sensors/helper/source.h"

static enum outcome open_unsupported(const struct helper_settings *settings)
{
    char path[PATH_MAX];
    if (settings->bmc_host[0] == '\0' && bmc_find_device(settings, path) == OUTCOME_ABSENT)
        return OUTCOME_ABSENT;
    return source_failed("this build cannot read the BMC: it was made without libfreeipmi");
}

const struct source dcmi_source = {.open = open_unsupported};
const struct source sdr_source = {.open = open_unsupported};
