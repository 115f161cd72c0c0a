/* What the ledger says that it lacks: silent nodes, gaps, dropped records, unfinished jobs,
 * imports. */
#ifndef JOBS_USAGE_COVERAGE_H
#define JOBS_USAGE_COVERAGE_H

#include "common/config.h"
#include "jobs/cli/dates.h"
#include "jobs/ledger/warnings.h"
#include "jobs/model/hash.h"
#include "jobs/model/run.h"

struct coverage {
    const struct name_list *ledgers;
    struct period period;
    int64_t now_ns;

    struct hash_table index;
    struct node *nodes;
    struct node *last_seen;
};

/* Days must come newest first. The record's shared texts must have been interned. */
void coverage_note(struct coverage *coverage, const struct run *record, int32_t day);
/* Frees everything. */
void coverage_finish(struct coverage *coverage, struct warnings *warnings);

#endif
