/* What a job had of the node in an interval that sensors have measured. */
#ifndef TRACKER_PRESENCE_H
#define TRACKER_PRESENCE_H

#include "tracker/model.h"

/*
 * Whether the job was there, and not stale. It may read the job's files, though not if it did so
 * within `max_age_ns`.
 */
bool activity_in_interval(struct tracker *tracker, struct run *job, struct span interval,
                          int64_t max_age_ns);

/* For a job that was present. Call it once for each of the node's intervals. */
struct energy_share activity_share(struct tracker *tracker, struct run *job, struct span interval,
                                   int64_t max_age_ns);

#endif
