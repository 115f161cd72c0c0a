/* Finds one job's records in ledgers, without reading the other jobs'. */
#ifndef JOBS_LEDGER_SEARCH_H
#define JOBS_LEDGER_SEARCH_H

#include "jobs/ledger/warnings.h"
#include "jobs/model/job.h"

/* A spool and the central folder that it delivers to are one ledger, and have one number. */
struct ledger_root {
    const char *path; /* one that does not exist is empty */
    uint32_t ledger;
};

struct search {
    struct ledger_root *roots;
    size_t root_count;
    struct warnings *warnings; /* of lines and files that may have been the job's; some twice */
    bool by_own_id;            /* an id is never that of a member or a whole */
};

/*
 * Appends the runs of the job with this id, as run_has_id takes it, that ended last of those that
 * ran in the period. Copies, and runs of other jobs with the id, may be among them.
 */
void search_job(const struct search *search, const char *id, struct period period,
                struct run_list *runs);
/*
 * Appends all that have the id, of those around the last in the period: the members of an array or
 * a heterogeneous job, or all who claim to be one member.
 */
void search_members(const struct search *search, const char *id, struct period period,
                    struct run_list *runs);
/*
 * Adds what else is filed with the whole's runs under their own ids: the nodes' steps, and the runs
 * of nodes that did not know a member to be one.
 */
void search_rest_of_members(const struct search *search, const char *whole, struct run_list *runs);
/* Appends the recorded steps of these runs, which need not have ended. */
void search_steps(const struct search *search, struct run_list runs, struct run_list *steps);

/* The run that ended last, of those in the period. Returns its position, or -1. */
ptrdiff_t search_newest(struct run_list runs, struct period period);

#endif
