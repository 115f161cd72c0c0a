/* Records from pmlogger's archives. */
#ifndef JOBS_RECORD_REPLAY_H
#define JOBS_RECORD_REPLAY_H

#include "jobs/record/recorder.h"

/* `model` has the configuration, spool, problems and the lock file. False after a message. */
bool replay_run(const struct recorder *model, const struct config *config, const char *archives);

#endif
