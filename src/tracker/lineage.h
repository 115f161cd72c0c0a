/* Figures that take a cgroup's kin into account: limits of ancestors, events of descendants. */
#ifndef TRACKER_LINEAGE_H
#define TRACKER_LINEAGE_H

#include "tracker/model.h"

/*
 * A walk beneath a step or a job stops when it has spent WALK_BUDGET, so that one user's
 * directories cannot slow the answer for another's. Tasks cost 1, and other directories more.
 */
enum { WALK_BUDGET = 2048 };
bool group_may_visit(const struct group *group, int32_t *budget);

/*
 * Adds the `wanted` limits and events to `sample`. For a unit, the limits above its job are those
 * last seen, so that its fetch never reads above the job.
 */
void inherited_read(struct tracker *tracker, struct group *group, field_set wanted, bool for_run,
                    struct sample *sample);

/* Before reading many cgroups' OOM kills: if the node has had none since, theirs are as they were.
 */
void inherited_count_node_kills(struct tracker *tracker);

/* Reads again the limits that a job inherits, or those of one group that has been written to. */
void inherited_reread_ancestors(struct tracker *tracker, struct group *job);
void inherited_reread_limits(struct tracker *tracker, struct group *group);

/* The kernel forgets the events of a removed directory, so its parent remembers them. */
void inherited_memory_directory_removed(struct group *group);
void inherited_group_removed(struct group *group);
void inherited_add_departed(struct group *group, enum field event, uint64_t count);

#endif
