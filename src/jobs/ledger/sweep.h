/*
 * A sweep compresses and delivers what the spool holds, of any host. It deletes what has been kept
 * long enough and, if the disk is low, the oldest archives.
 */
#ifndef JOBS_LEDGER_SWEEP_H
#define JOBS_LEDGER_SWEEP_H

#include "common/config.h"

/* Can block for ever on the server. False, after a message, if anything is left undelivered. */
bool sweep_run(const struct record_config *config);

#endif
