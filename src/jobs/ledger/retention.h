/* keep_local and keep_archives, which count from the end of a job, and room on the spool's disk. */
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
/*
 * Likewise, whatever their age and whether or not they could be delivered, until `lack` is made up.
 * That is counted down, since ZFS and Btrfs take a while to show the space as free.
 */
void retention_make_room(struct sweep *sweep, const char *day_file, int64_t size,
                         struct delivery_offsets *offsets, struct disk_space *lack);
bool retention_lacks_room(struct disk_space lack);
/* For a day file that is pruned to its end. False if it stays. */
bool retention_drop_day_file(struct sweep *sweep, const char *day_file, int64_t size);

/* A node removes only the central archives that it delivered, so a wrong setting harms no other. */
void retention_adopt(struct sweep *sweep, const char *day_file);
void retention_expire_central(struct sweep *sweep);

#endif
