/* How far each of the spool's books has been dealt with. Losing a receipt only repeats work. */
#ifndef JOBS_LEDGER_RECEIPT_H
#define JOBS_LEDGER_RECEIPT_H

#include "jobs/ledger/shelf.h"

/* The offsets are into the book. */
struct receipt {
    uint64_t central;  /* the hash of its path; 0 without one */
    uint64_t mount;    /* the inode of its sign */
    int64_t delivered; /* records */
    int64_t archived;  /* their archives */
    int64_t pruned;    /* local archives that have been dropped */
};

/* An empty receipt, unless there is one for this central folder that fits the book's size. */
struct receipt receipt_read(const struct shelf *spool, const char *book, const char *central);
int receipt_write(const struct shelf *spool, const char *book, const struct receipt *receipt);
int receipt_remove(const struct shelf *spool, const char *book);

#endif
