/* Records from a pmcd, until it is told to stop. */
#ifndef JOBS_RECORD_DAEMON_H
#define JOBS_RECORD_DAEMON_H

#include "jobs/record/recorder.h"

/* `recorder` has its configuration, spool, problems and lock file. `config_path` may be null. */
bool daemon_run(struct recorder *recorder, const struct config *config, const char *config_path,
                const char *host);

#endif
