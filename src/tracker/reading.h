/* Brings the figures of a group or a unit up to date. */
#ifndef TRACKER_READING_H
#define TRACKER_READING_H

#include "tracker/model.h"

#define USAGE_NOISE_BYTES (UINT64_C(1) << 20)

/* Kin that several reads share are read once in a round. Start one for each request. */
static inline void reading_new_round(struct tracker *tracker)
{
    tracker->round = ++tracker->latest_round;
}

void reading_update_group(struct tracker *tracker, struct group *group, field_set wanted);

/* Returns the fields that were read just now. An ended unit keeps its last values. */
field_set reading_update_run(struct tracker *tracker, struct run *run, field_set wanted);

/* Starts measuring per-CPU time on v2, or follows a change of the CPU set. */
void reading_update_percpu(struct tracker *tracker, struct run *run, bool only_if_few);

/*
 * For a step that went without its last read. v1 counts an OOM kill in the victim's cgroup alone,
 * so unless the node has had none, the job can no longer be said to have had none.
 */
void reading_step_was_missed(struct tracker *tracker, struct run *step);

#endif
