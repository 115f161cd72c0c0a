/*
 * Copies the records and archives of the spool to the central folder. Doing it twice adds nothing.
 */
#ifndef JOBS_LEDGER_DELIVERY_H
#define JOBS_LEDGER_DELIVERY_H

#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/directory.h"

#include <jansson.h>

/* One sweep under way: its two trees, its watchdog, and the first thing that went wrong. */

struct sweep {
    const struct record_config *config;
    struct directory spool;
    struct directory central; /* its descriptor is negative while it is not to be had */
    uint64_t mount;
    int64_t now_ns;
    char *error;
    struct removals removals; /* in this sweep */
};

/* How long a sweep may get nowhere before it is given up. */
int64_t sweep_timeout_ns(const struct record_config *config);
/* Puts off the alarm, which is fatal: a wait for an NFS server ends for no lesser signal. */
void sweep_progress(const struct sweep *sweep);

/* Whether `status` is no error. Otherwise the sweep's error is "cannot VERB PATH: cause". */
bool sweep_check(struct sweep *sweep, int64_t status, const char *verb,
                 const struct directory *directory, const char *path);

/* Whether something that ended then has been kept for long enough. */
bool sweep_has_outlived(const struct sweep *sweep, int64_t end_ns, int64_t keep_ns);

/* Tells the central folder from the empty mount point beneath it. */

/* Opens `sweep->central` and sets `sweep->mount`, or sets the sweep's error. */
void central_open(struct sweep *sweep);
/* False, with the sweep's error, if the day's folder has been packed: what it holds is unknown. */
bool central_has_unpacked(struct sweep *sweep, int32_t day);

/* Each goes from its saved offset up to `size`, and moves that offset as far as it got. */
void deliver_archives(struct sweep *sweep, const char *day_file, int64_t size,
                      struct delivery_offsets *offsets);
void deliver_records(struct sweep *sweep, const char *day_file, int64_t size,
                     struct delivery_offsets *offsets);

/* Whether every record is in the central day file, after adding any that has gone from it. */
bool deliver_again(struct sweep *sweep, const char *day_file, int64_t size);

#endif
