/* Finds a job's runs: in an archive that is named, or on running nodes and in the ledger. */
#ifndef JOBS_REPORT_FIND_H
#define JOBS_REPORT_FIND_H

#include "common/config.h"
#include "jobs/cli/hosts.h"
#include "jobs/report/runs.h"

struct quest {
    const char *id; /* null only with an archive */
    struct period period;
    const char *archive;
    const char *ledger; /* in place of the site's folders, and of this node */
    const struct hosts *hosts;
    const struct record_config *config;
};

/*
 * Adds the runs of the newest such job, with their attempts numbered, and to `problems` a string
 * for each host or archive that failed. False, after a message, if there is no such job.
 */
bool find_job(const struct quest *quest, struct runs *runs, json_t *problems);

/* Reads what only the runs' archives hold. */
void find_details(const struct quest *quest, struct runs *runs, json_t *problems);

/* Whether the ledger has the job's end from each of its nodes. */
bool find_is_delivered(const struct quest *quest);

#endif
