/* When a job or step is ready for its record, and with what `end_reason`. */
#ifndef JOBS_RECORD_END_REASON_H
#define JOBS_RECORD_END_REASON_H

#include "jobs/record/unit.h"

/* Schedulers leave empty cgroups behind, for weeks. That time is neither archived nor billed. */

/* Call it when the fact has been read. `cpu_before_ns` is the unit's CPU time until then. */
void stale_note(struct unit *unit, enum fact fact, int64_t time_ns, int64_t cpu_before_ns);

/* For a job that is listed afresh, before it takes over its predecessor's facts. */
void stale_inherit(struct unit *job, const struct unit *old);

/* Whether the job is stale, and has been for minutes. */
bool stale_is_abandoned(const struct unit *job, int64_t now_ns);

struct ending {
    int64_t time_ns;
    const char *reason;
};

/* Of a job or step, for its record. */
struct ending stale_true_ending(const struct unit *unit);

struct end_context {
    const struct catalog *catalog; /* null if there is no sample */
    int64_t now_ns;
    int64_t boot_ns; /* whatever was last seen before this, a reboot has cut off */
    bool is_replay;
    bool cannot_wait; /* what has ended must be recorded now */
};

/* Sets `end_reason` in the job and those of its steps that are ready. */
void end_reason_decide(struct unit *job, const struct end_context *context);

#endif
