/*
 * A spool that is lost, as one in memory is at a reboot, takes the checkpoint with it. Only the
 * central folder then knows that the node was recording before.
 */
#ifndef JOBS_LEDGER_LOST_SPOOL_H
#define JOBS_LEDGER_LOST_SPOOL_H

#include "jobs/ledger/day_file.h"

/*
 * If the line is the first start mark of a new spool, and its node has earlier records in
 * `central`, sets `gap` to the line of a gap mark, for the caller to free. Returns 0 or an error.
 */
int lost_spool_make_gap(const struct directory *central, const struct ledger_line *line,
                        char **gap);

#endif
