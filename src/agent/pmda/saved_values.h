/*
 * The metric values of an ended job, step, device or GPU as text, so that the next agent can serve
 * them. Item numbers never change, so every release reads what another wrote.
 */
#ifndef AGENT_PMDA_SAVED_VALUES_H
#define AGENT_PMDA_SAVED_VALUES_H

#include "agent/pmda/metric.h"

/* Of a run that has not finished, only what says which job it is. The caller frees the text. */
char *saved_values_format(struct tracker *tracker, const struct instance *instance);

/* As the metric's own `get`, but with what an earlier agent saved where that must serve. */
bool saved_or_live_value(const struct query *query, const struct metric *metric,
                         pmAtomValue *value);

/* For a run whose cgroup is still there. False, with nothing done, unless it had finished. */
bool saved_values_resume(struct tracker *tracker, struct run *run, const char *values);

/*
 * Makes the run that they are of. `job` is null for a job. `seen` is from its start until the last
 * agent stopped, which is its end if it has no other. Null if they are damaged.
 */
struct run *saved_values_restore(struct tracker *tracker, const char *values, struct run *job,
                                 struct period seen);

#endif
