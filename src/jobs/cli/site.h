/* The site's configuration file, as the commands read it. */
#ifndef JOBS_CLI_SITE_H
#define JOBS_CLI_SITE_H

#include "common/config.h"

/*
 * Reads `path`, or the site's file if that is null, and gives `record.spool` its default.
 * What is wrong is left in `config->problems`. `config` must be freed.
 */
void site_read(const char *path, struct config *config);
/* Likewise, but false, after a message for each, if lines are wrong. */
bool site_load(const char *path, struct config *config);
/* A wrong line must not stop the recording: false only if a file was named and cannot be read. */
bool site_load_for_recording(const char *path, bool is_quiet, struct config *config);

/* Where the ledger is read: the central folder, or else the spool. */
const char *site_ledger(const struct record_config *config);

#endif
