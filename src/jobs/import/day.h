/* Imports the scheduler's records of what ended on one UTC day. docs/reference/import.md has the
 * method. */
#ifndef JOBS_IMPORT_DAY_H
#define JOBS_IMPORT_DAY_H

#include "jobs/ledger/directory.h"
#include "jobs/scheduler/client.h"

struct importer {
    const struct scheduler_client *scheduler;
    struct directory tree;
    const char *cluster; /* the site's name for it, or null */
    int64_t timeout_ns;  /* of one query */

    int64_t rest_until_ns; /* monotonic: no query comes before this */
    size_t jobs;           /* that were new, or had changed */
    size_t steps;
};

/* Whether the day may have records that the ledger lacks, and has waited long enough for them. */
bool import_is_due(const struct importer *importer, int32_t day);
/* False, after a message, if it failed. The day is then as it was, or has more of its records. */
bool import_day(struct importer *importer, int32_t day);

#endif
