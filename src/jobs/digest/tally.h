/* Each user's jobs of a period that wasted something for which there is advice. */
#ifndef JOBS_DIGEST_TALLY_H
#define JOBS_DIGEST_TALLY_H

#include "jobs/cli/options.h"
#include "jobs/digest/sent.h"

/* A job, or all of an array or a heterogeneous job. */
struct tallied_job {
    struct hashed link;
    const char *user;
    const char *id;
    uint32_t ledger;
    struct period extent;
    double hours[WASTE_COUNT]; /* wasted */
    double weight;             /* the sum of those, each over its threshold */
    json_t *facts;             /* its report, once it is chosen for a message; or null */
};

struct tally {
    const struct options *options;
    struct period period;
    const struct sent_jobs *sent;

    struct tallied_job **jobs; /* by user, and each user's worst first */
    size_t count;
    size_t capacity;
    struct hash_table index;
    struct hash_table names;
};

/* Needs the first three. False, after a message, if the ledger cannot be read in full. */
bool tally_run(struct tally *tally);
void tally_free(struct tally *tally);

#endif
