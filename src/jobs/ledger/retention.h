/* keep_local and keep_archives. Both are counted from the end of a job. */
#ifndef JOBS_LEDGER_RETENTION_H
#define JOBS_LEDGER_RETENTION_H

#include "jobs/ledger/delivery.h"
#include "jobs/ledger/delivery_state.h"

/*
 * Drops the local archives of a day file's first `size` bytes that are due, and moves
 * `offsets->pruned`. With a central folder, only what has just been seen there is dropped.
 */
void retention_prune(struct sweep *sweep, const char *day_file, int64_t size,
                     struct delivery_offsets *offsets);
/* For a day file that is pruned to its end. False if it stays. */
bool retention_drop_day_file(struct sweep *sweep, const char *day_file, int64_t size);

/* A node removes only the central archives that it delivered, so a wrong setting harms no other. */
void retention_adopt(struct sweep *sweep, const char *day_file);
void retention_expire_central(struct sweep *sweep);

#endif
