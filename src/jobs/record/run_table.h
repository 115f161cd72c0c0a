/* The jobs and steps that are known, and the sorting of a sample's values among them. */
#ifndef JOBS_RECORD_RUN_TABLE_H
#define JOBS_RECORD_RUN_TABLE_H

#include "jobs/ledger/spool.h"
#include "jobs/record/tracked_run.h"

/* One fetch from pmcd, or the records into which pmlogger has split one. */
struct sample {
    struct catalog *catalog; /* which has learnt each result */
    pmResult **results;
    size_t count;
};

struct run_table {
    struct tracked_runs jobs;
    struct run node;         /* the fields that are the host's */
    struct readings context; /* the node's values in the sample being taken */
    int64_t now_ns;          /* of the latest sample */
    bool is_replay;          /* samples may be older than what is known */
    size_t nameless;         /* jobs that went before their id and start were known */
};

void run_table_init(struct run_table *table, bool is_replay);
void run_table_free(struct run_table *table);

/* Gives each run its readings and fields, and a record id once it can. */
void run_table_route(struct run_table *table, const struct sample *sample, struct spool *spool,
                     const char *host);
/* Ends the sample: lets go of the readings, and of what is no longer listed or needed. */
void run_table_tidy(struct run_table *table, struct catalog *catalog, int64_t now_ns);
/* Before the catalog is freed. Its runs are found again by their ids. */
void run_table_release(struct run_table *table, struct catalog *catalog);

#endif
