/* Puts one job's readings of a sample at the times at which they were true. */
#ifndef JOBS_RECORD_TIMELINE_H
#define JOBS_RECORD_TIMELINE_H

#include "jobs/record/unit.h"

struct timeline_rules {
    int64_t after_ns; /* nothing may be this early; 0 for a new archive */
    int64_t now_ns;
    /* Whether `after_ns` is the time of the sample before, with nothing missed in between. */
    bool is_continuous;
    /* If not 0, the clock has been set back: the units' values are wanted, all at this time. */
    int64_t all_at_ns;
};

/*
 * Returns the readings of the job, its steps and the node, in order of time, metric and instance.
 * Notes in each unit what has now been placed.
 */
struct readings timeline_make(struct unit *job, const struct readings *context,
                              const struct timeline_rules *rules);

#endif
