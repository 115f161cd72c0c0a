/* When a job or step is ready for its record, and with what `end_reason`. */
#ifndef JOBS_RECORD_END_REASON_H
#define JOBS_RECORD_END_REASON_H

#include "jobs/record/tracked_run.h"

/* Schedulers leave empty cgroups behind, for weeks. That time is neither archived nor billed. */

/* Call it when the field has been read. `cpu_before_ns` is the run's CPU time until then. */
void stale_note(struct tracked_run *tracked, enum field field, int64_t time_ns,
                int64_t cpu_before_ns);

/* For a run that is listed afresh, before it takes over its predecessor's fields. */
void stale_inherit(struct tracked_run *tracked, struct tracked_run *old);

/* Whether the job is stale, and has been for minutes. */
bool stale_is_abandoned(const struct tracked_run *job, int64_t now_ns);

/* Of a job or step, for its record. */
struct ending stale_true_ending(const struct tracked_run *tracked);

struct end_context {
    const struct catalog *catalog; /* null if there is no sample */
    int64_t now_ns;
    int64_t boot_ns; /* whatever was last seen before this, a reboot has cut off */
    bool is_replay;
    bool cannot_wait; /* what has ended must be recorded now */
};

/* Sets `end_reason` in the job and those of its steps that are ready. */
void end_reason_decide(struct tracked_run *job, const struct end_context *context);

#endif
