/* Brings the figures of a group or a run up to date. */
#ifndef AGENT_TRACKER_READING_H
#define AGENT_TRACKER_READING_H

#include "agent/tracker/run.h"

#define USAGE_NOISE_BYTES (UINT64_C(1) << 20)

/*
 * An ancestor or descendant that several reads need is read once in a round. Start one for each
 * request.
 */
static inline void reading_new_round(struct tracker *tracker)
{
    tracker->round = ++tracker->latest_round;
}

void reading_update_group(struct tracker *tracker, struct group *group, field_set wanted);

/* Returns the fields that were read just now. An ended run keeps its last values. */
field_set reading_update_run(struct tracker *tracker, struct run *run, field_set wanted);

/* Reads what the peaks and the bound on its memory need, in a round of its own. */
void reading_update_memory(struct tracker *tracker, struct run *run);

/* Starts measuring per-CPU time on v2, or follows a change of the CPU set. */
void reading_update_percpu(struct tracker *tracker, struct run *run, bool only_if_few);

/*
 * For a step that went without its last read. v1 counts an OOM kill in the victim's cgroup alone,
 * so unless the node has had none, the job can no longer be said to have had none.
 */
void reading_step_was_missed(struct tracker *tracker, struct run *step);

/* Figures that depend on other cgroups: limits of ancestors, events of descendants. */

/*
 * A walk beneath a step or a job stops when it has spent WALK_BUDGET, so that one user's
 * directories cannot slow the answer for another's. Tasks cost 1, and other directories more.
 */
enum { WALK_BUDGET = 2048 };
bool group_may_visit(const struct group *group, int32_t *budget);

/*
 * Before reading many cgroups' OOM kills: if the node has had none since, theirs are as they were.
 */
void inherited_count_node_kills(struct tracker *tracker);

/* False if the node has had no OOM kill since that monotonic time. */
bool inherited_node_may_have_killed(struct tracker *tracker, int64_t since_ns);

/* Reads again the limits that a job inherits, or those of one group that has been written to. */
void inherited_reread_ancestors(struct tracker *tracker, struct group *job);
void inherited_reread_limits(struct tracker *tracker, struct group *group);

/* The kernel forgets the events of a removed directory, so its parent remembers them. */
void inherited_memory_directory_removed(struct group *group);
void inherited_group_removed(struct group *group);
void inherited_add_departed(struct group *group, enum field event, uint64_t count);

#endif
