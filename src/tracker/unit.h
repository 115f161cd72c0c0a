/* Making and freeing runs. */
#ifndef TRACKER_UNIT_H
#define TRACKER_UNIT_H

#include "tracker/model.h"

/* `job` is null for a job. */
struct run *run_create(struct group *group, struct run *job, const struct batch_id *id);
void run_unref(struct tracker *tracker, struct run *run);

/* To read more steps than this in one go would outlast a dying one. False for a step. */
enum { MANY_STEPS = 16 };
bool run_has_many_steps(const struct run *run);

/*
 * What tells a live group from any other of this boot, in one of its hierarchies, across restarts
 * of the agent.
 */
uint64_t group_key(const struct tracker *tracker, const struct group *group, size_t hierarchy);

#endif
