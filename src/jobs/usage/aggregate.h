/* One pass over the ledgers, and the sums that it gives. */
#ifndef JOBS_USAGE_AGGREGATE_H
#define JOBS_USAGE_AGGREGATE_H

#include "common/config.h"
#include "jobs/ledger/warnings.h"
#include "jobs/usage/breakdown.h"

struct usage_query {
    struct name_list ledgers;
    struct period period;
    struct name_list users; /* names or uids; none means all */
    struct name_list accounts;
    struct name_list partitions;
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

enum { MAX_WASTEFUL_JOBS = 20 };

struct wasteful_job {
    struct sum sum;
    struct run identity; /* with the job's start and main program */
    size_t host_count;
    uint64_t serial;
};

/* Those with most of one kind of waste, the most first. */
struct wasteful_jobs {
    struct wasteful_job items[MAX_WASTEFUL_JOBS];
    size_t count;
};

struct aggregate {
    const struct usage_query *query;
    struct sum total;
    struct period extent; /* of what was counted */
    struct breakdown rows;
    struct warnings warnings;
    /* These are empty unless the overview is wanted. */
    struct breakdown overviews[OVERVIEW_COUNT];
    struct wasteful_jobs wasteful[WASTE_COUNT];

    struct hash_table names;
    struct coverage *coverage;
    uint64_t job_count;
    bool is_by_host;
    bool is_by_program;
    struct sum own; /* of the job being counted */
};

/* False, after a message, if a ledger cannot be listed. Either way it must be freed. */
bool aggregate_run(struct aggregate *aggregate, const struct usage_query *query);
void aggregate_free(struct aggregate *aggregate);

/* The period asked for. An open end is that of what was counted, or stays open if nothing was. */
struct period aggregate_period(const struct aggregate *aggregate);

#endif
