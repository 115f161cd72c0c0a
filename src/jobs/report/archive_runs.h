/* Reads runs from PCP archives, from the end backwards, since the last values are the totals. */
#ifndef JOBS_REPORT_ARCHIVE_RUNS_H
#define JOBS_REPORT_ARCHIVE_RUNS_H

#include "jobs/pcp/decoder.h"

/* What a report reads, from an archive or a pmcd. */
const struct field_metrics *report_metrics(void);

/* Both add to `problems`, unless that is null, and use what can be read of a damaged archive. */

/*
 * Appends each run of the job with this id, or with a null id of every job, followed by its steps.
 * Each has `archive`. `names` is as for archive_list_find.
 */
void archive_runs_find(const char *names, const char *id, struct period period,
                       struct run_list *runs, json_t *problems);

/* Adds to a job's run what only its own `archive` holds: `instance`, and its details. */
void archive_runs_add_details(struct run *run, json_t *problems);

#endif
