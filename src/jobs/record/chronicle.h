/* The archive of one job, continued from wherever an earlier process left it. */
#ifndef JOBS_RECORD_CHRONICLE_H
#define JOBS_RECORD_CHRONICLE_H

#include "jobs/ledger/shelf.h"
#include "jobs/record/unit.h"

struct occasion {
    const struct catalog *catalog;
    const struct readings *context;
    const char *cluster;       /* null for the job's own */
    int64_t first_ns;          /* of the sample's first result */
    int64_t now_ns;            /* of its last */
    int64_t previous_ns;       /* of the sample before; 0 after a gap */
    int64_t longest_stride_ns; /* a longer time without a sample is a gap */
    bool is_replay;
};

struct chronicle *chronicle_new(const struct shelf *spool, const char *host,
                                const struct unit *job);
void chronicle_free(struct chronicle *chronicle);
/* Before the catalog is freed. */
void chronicle_forget_catalog(struct chronicle *chronicle);

/* Errors are negative errno values. After one, the archive gets a mark and goes on. */
int chronicle_add(struct unit *job, const struct occasion *occasion);
/* Mends and syncs it. `name` is its base name in the spool, or null if there is nothing to keep. */
int chronicle_finish(struct chronicle *chronicle, const char **name);
void chronicle_discard(struct chronicle *chronicle);

#endif
