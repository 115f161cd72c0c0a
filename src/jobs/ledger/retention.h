/* keep_local and keep_archives. Both are counted from the end of a job. */
#ifndef JOBS_LEDGER_RETENTION_H
#define JOBS_LEDGER_RETENTION_H

#include "jobs/ledger/receipt.h"
#include "jobs/ledger/round.h"

/*
 * Drops the local archives of a book's first `size` bytes that are due, and moves
 * `receipt->pruned`. With a central folder, only what has just been seen there is dropped.
 */
void retention_prune(struct round *round, const char *book, int64_t size, struct receipt *receipt);
/* For a book that is pruned to its end. False if it stays. */
bool retention_drop_book(struct round *round, const char *book, int64_t size);

/* A node removes only the central archives that it delivered, so a wrong setting harms no other. */
void retention_adopt(struct round *round, const char *book);
void retention_expire_central(struct round *round);

#endif
