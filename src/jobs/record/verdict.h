/* When a job or step is ready for its record, and with what `end_reason`. */
#ifndef JOBS_RECORD_VERDICT_H
#define JOBS_RECORD_VERDICT_H

#include "jobs/record/unit.h"

struct evidence {
    const struct catalog *catalog; /* null if there is no sample */
    int64_t now_ns;
    int64_t boot_ns; /* whatever was last seen before this, a reboot has cut off */
    bool is_replay;
    bool cannot_wait; /* what has ended must be recorded now */
};

/* Sets `end_reason` in the job and those of its steps that are ready. */
void verdict_give(struct unit *job, const struct evidence *evidence);

#endif
