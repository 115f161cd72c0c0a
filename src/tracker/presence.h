/* What a job had of the node in an interval that sensors have measured. */
#ifndef TRACKER_PRESENCE_H
#define TRACKER_PRESENCE_H

#include "tracker/model.h"

/*
 * Whether the job was there, and not stale. It may read the job's files, though not if it did so
 * within `patience_ns`.
 */
bool presence_holds(struct tracker *tracker, struct unit *job, struct span interval,
                    int64_t patience_ns);

/* For a job that was present. Call it once for each of the node's intervals. */
struct stake presence_stake(struct tracker *tracker, struct unit *job, struct span interval,
                            int64_t patience_ns);

#endif
