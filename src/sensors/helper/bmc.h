/* A connection to the BMC, through libfreeipmi. */
#ifndef HELPER_BMC_H
#define HELPER_BMC_H

#include "sensors/helper/source.h"

#include <freeipmi/freeipmi.h>

/* These three serve as a source's open, prepare and close. */
enum outcome bmc_open(const struct helper_settings *settings);
enum outcome bmc_log_in(const struct helper_settings *settings);
void bmc_close(void);

ipmi_ctx_t bmc_context(void);

/* Whether the last call got no answer at all. */
bool bmc_timed_out(void);
/* Fails with the cause of the last call's failure. */
enum outcome bmc_failed(const char *what);

#endif
