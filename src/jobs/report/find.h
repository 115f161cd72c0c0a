/* Finds a job: in an archive that is named, or on running nodes, in the ledger and from Slurm. */
#ifndef JOBS_REPORT_FIND_H
#define JOBS_REPORT_FIND_H

#include "common/config.h"
#include "jobs/ledger/warnings.h"
#include "jobs/model/job.h"
#include "jobs/pcp/host_poller.h"

struct job_query {
    const char *id; /* null only with an archive */
    struct period period;
    const char *archive;
    struct name_list ledgers; /* in place of the site's folders, this node and the scheduler */
    const struct hosts *hosts;
    const struct record_config *config;
    bool by_own_id; /* even if that is also the id of its array or heterogeneous job */
    bool skips_steps;
};

/* All zeros but `problems` is nothing found. */
struct found_job {
    json_t *problems; /* a string for each host, archive or command that failed */
    struct job job;
    /* In place of that, if the id is that of a whole array or heterogeneous job: by their ids. */
    struct job *members;
    size_t member_count;
    struct run_list runs; /* the job's, and others with its id */
    struct run_list steps;
    struct warnings warnings; /* of the ledger's lines and files that may have been the job's */
};

/* The newest such job. False, after a message, if there is none. Either way it must be freed. */
bool find_job(const struct job_query *query, struct found_job *found);
/* Reads what only the runs' archives hold. */
void find_details(const struct job_query *query, struct found_job *found);
/* Adds the warnings. A file that cannot be read matters only if it may hold what is missing. */
void find_add_ledger_problems(struct found_job *found, bool lacks_records);
void find_print_problems(const struct found_job *found, bool in_full);
void found_job_free(struct found_job *found);

/* Whether the ledger has the job's end from each of its nodes. */
bool find_is_delivered(const struct job_query *query);

#endif
