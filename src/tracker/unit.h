/* Making and freeing units. */
#ifndef TRACKER_UNIT_H
#define TRACKER_UNIT_H

#include "tracker/model.h"

/* `job` is null for a job. */
struct unit *unit_new(struct group *group, struct unit *job, const struct batch_id *id);
void unit_release(struct tracker *tracker, struct unit *unit);

/* To read more steps than this in one go would outlast a dying one. False for a step. */
enum { MANY_STEPS = 16 };
bool unit_has_many_steps(const struct unit *unit);

/*
 * What tells a live group from any other of this boot, in one of its hierarchies, across restarts
 * of the agent.
 */
uint64_t group_key(const struct tracker *tracker, const struct group *group, size_t hierarchy);

#endif
