/* One pass over the ledgers, and the totals that it gives. */
#ifndef JOBS_USAGE_SURVEY_H
#define JOBS_USAGE_SURVEY_H

#include "common/config.h"
#include "jobs/usage/breakdown.h"
#include "jobs/usage/warnings.h"
#include "jobs/usage/wasters.h"

struct question {
    struct name_list ledgers;
    struct period period;
    struct name_list users; /* names or uids; none means all */
    struct name_list accounts;
    struct key_list by;
    bool wants_rows;
    bool wants_overview;
};

enum overview {
    OVERVIEW_CLUSTERS,
    OVERVIEW_USERS,
    OVERVIEW_ACCOUNTS,
    OVERVIEW_TIME,
    OVERVIEW_USERS_IN_TIME,
    OVERVIEW_ACCOUNTS_IN_TIME,
    OVERVIEW_COUNT
};

struct survey {
    const struct question *question;
    struct totals total;
    struct period extent; /* of what was counted */
    struct breakdown rows;
    struct warnings warnings;
    /* Empty unless the overview is wanted. */
    struct breakdown overviews[OVERVIEW_COUNT];
    struct wasters wasters;

    struct hash_table names;
    uint64_t job_count;
};

/* False, after a message, if a ledger cannot be listed. Either way the survey must be freed. */
bool survey_run(struct survey *survey, const struct question *question);
void survey_free(struct survey *survey);

/* The period asked for. An open end is that of what was counted, or stays open if nothing was. */
struct period survey_period(const struct survey *survey);

#endif
