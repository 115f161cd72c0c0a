/* Schedulers leave empty cgroups behind, for weeks. That time is neither archived nor billed. */
#ifndef JOBS_RECORD_LEFTOVER_H
#define JOBS_RECORD_LEFTOVER_H

#include "jobs/record/unit.h"

/* Call it when the fact has been read. `cpu_before_ns` is the unit's CPU time until then. */
void leftover_note(struct unit *unit, enum fact fact, int64_t time_ns, int64_t cpu_before_ns);

/* For a job that is listed afresh, before it takes over its predecessor's facts. */
void leftover_inherit(struct unit *job, const struct unit *old);

/* Whether the job is stale, and has been for minutes. */
bool leftover_is_abandoned(const struct unit *job, int64_t now_ns);

struct ending {
    int64_t time_ns;
    const char *reason;
};

/* Of a job or step, for its record. */
struct ending leftover_true_ending(const struct unit *unit);

#endif
