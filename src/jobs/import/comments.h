/* Stores jobstats' comment in the scheduler's database, for jobs that the ledger has in full. */
#ifndef JOBS_IMPORT_COMMENTS_H
#define JOBS_IMPORT_COMMENTS_H

#include "common/config.h"
#include "jobs/import/day.h"

/* For those that ended in the period, and have no comment yet. False after a message. */
bool import_store_comments(const struct importer *importer, const struct record_config *config,
                           struct period period, size_t *stored);

#endif
