/* Reads runs from a PCP archive, from its end backwards, since the last values are the totals. */
#ifndef JOBS_REPORT_REPLAY_H
#define JOBS_REPORT_REPLAY_H

#include "jobs/report/runs.h"

/* Both add to `problems`, unless that is null, and use what can be read of a damaged archive. */

/* The named job's runs, each with `archive`; with a null id, every job's. See archives.h. */
void replay_job(const char *name, const char *id, struct period period, struct runs *runs,
                json_t *problems);

/* Adds to a job's run what only its own `archive` holds: `instance`, and its details. */
void replay_details(json_t *run, json_t *problems);

#endif
