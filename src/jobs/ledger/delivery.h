/* Brings the central folder up to date with one of the spool's books. Doing it twice adds nothing.
 */
#ifndef JOBS_LEDGER_DELIVERY_H
#define JOBS_LEDGER_DELIVERY_H

#include "jobs/ledger/receipt.h"
#include "jobs/ledger/round.h"

/* Each goes from the receipt's offset up to `size`, and moves that offset as far as it got. */
void deliver_archives(struct round *round, const char *book, int64_t size, struct receipt *receipt);
void deliver_records(struct round *round, const char *book, int64_t size, struct receipt *receipt);

/* Whether every record is in the central book, after adding any that has gone from it. */
bool deliver_again(struct round *round, const char *book, int64_t size);

#endif
