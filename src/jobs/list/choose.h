/* Finds the jobs that pcp jobs list is asked for, in the ledger and from the scheduler. */
#ifndef JOBS_LIST_CHOOSE_H
#define JOBS_LIST_CHOOSE_H

#include "common/config.h"
#include "jobs/list/rows.h"

/* An empty list leaves nothing out. */
struct list_query {
    struct name_list ids;
    struct name_list users; /* names or uids */
    struct name_list accounts;
    struct name_list partitions;
    struct name_list outcomes;
    bool only_disagreements;
    struct waste_thresholds min_wasted;
    struct period period;
    struct name_list ledgers; /* in place of the site's, and of the scheduler */
    const struct record_config *config;
};

/* Adds each to the rows. False, after a message, if an id is not found or a file cannot be read. */
bool list_choose(const struct list_query *query, struct list_rows *rows);

#endif
