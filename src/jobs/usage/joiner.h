/*
 * Puts runs together into jobs, and drops duplicates. Days must come newest first: a run's start
 * then says how far back the rest of its job can lie, so memory does not grow with the period.
 */
#ifndef JOBS_USAGE_JOINER_H
#define JOBS_USAGE_JOINER_H

#include "jobs/usage/entry.h"

struct job {
    struct ledger_entry **runs; /* by start */
    size_t count;
};

struct joiner {
    void (*take)(struct job job, void *context); /* the runs are freed afterwards */
    void *context;

    struct hash_table families;
    struct family **open;
    size_t open_count;
    size_t open_capacity;
    size_t count_when_sifted;
    struct ledger_entry **sorted;
    size_t sorted_capacity;
    struct kin *kin;
    size_t kin_capacity;
};

/* Takes the run over. Its shared texts must have been interned. */
void joiner_add(struct joiner *joiner, struct ledger_entry *run);
/* Says that all runs still to come ended before this time. */
void joiner_advance(struct joiner *joiner, int64_t horizon_ns);
/* Gives up the remaining jobs, and frees everything. */
void joiner_finish(struct joiner *joiner);

#endif
