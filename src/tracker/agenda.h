/* Notes work for later: while events are being applied, the tree is only half up to date. */
#ifndef TRACKER_AGENDA_H
#define TRACKER_AGENDA_H

#include "tracker/model.h"

/* Checks are urgent, and run after every batch of events. */
void final_read_queue_check(struct tracker *tracker, struct run *run, enum check_reason reason);

/* Chores wait until no event does. With none named, the unit is just listed if it can be. */
void lifecycle_defer(struct tracker *tracker, struct run *run, uint8_t deferred);

/* Takes over `fd`, for which the caller holds a DESCRIPTOR_PROBE. */
void poll_source_add(struct tracker *tracker, struct poll_source *source, int fd);
void poll_source_close(struct tracker *tracker, struct poll_source *source);

#endif
