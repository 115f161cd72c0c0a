/* The jobs and steps that are known, and the sorting of a sample's values among them. */
#ifndef JOBS_RECORD_TABLE_H
#define JOBS_RECORD_TABLE_H

#include "jobs/ledger/spool.h"
#include "jobs/record/unit.h"

/* One fetch from pmcd, or the records into which pmlogger has split one. */
struct sample {
    struct catalog *catalog; /* which has learnt each result */
    pmResult **results;
    size_t count;
};

struct table {
    struct units jobs;
    struct facts node;
    struct readings context; /* the node's values in the sample being taken */
    int64_t now_ns;          /* of the latest sample */
    bool is_replay;          /* samples may be older than what is known */
    size_t nameless;         /* jobs that went before their id and start were known */
};

void table_init(struct table *table, bool is_replay);
void table_free(struct table *table);

/* Gives each unit its readings and facts, and a record id once it can. */
void table_route(struct table *table, const struct sample *sample, struct spool *spool,
                 const char *host);
/* Ends the sample: lets go of the readings, and of what is no longer listed or needed. */
void table_tidy(struct table *table, struct catalog *catalog, int64_t now_ns);
/* Before the catalog is freed. Its units are found again by their ids. */
void table_release(struct table *table, struct catalog *catalog);

#endif
