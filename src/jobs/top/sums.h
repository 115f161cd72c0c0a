/* Each job and step once, summed over its nodes. */
#ifndef JOBS_TOP_SUMS_H
#define JOBS_TOP_SUMS_H

#include "jobs/top/rows.h"

/*
 * `parts` has the rows of all hosts; for a host that is missing, its last, in STATE_MISSING.
 * `unheard` says that some host has never answered, so that it might have any job.
 * The parts get what the job's other nodes know of its identity.
 */
void sums_build(struct rows *sums, struct rows *parts, bool unheard);

#endif
