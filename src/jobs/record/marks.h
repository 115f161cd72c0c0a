/* The ledger's marks: where jobs may be missing, each midnight, and the recorder's start and stop.
 */
#ifndef JOBS_RECORD_MARKS_H
#define JOBS_RECORD_MARKS_H

#include "common/clock.h"

struct recorder;

/* What the agent says of the jobs that its clients may have missed. */
struct agent_losses {
    const char *outages; /* agent.outages; null if the source does not have it */
    int64_t dropped_ns;  /* agent.dropped_until */
};

struct gaps {
    struct agent_losses latest; /* of the sample being taken */
    int64_t known_outage_ns;    /* the end of the newest that a sample before had */
    int64_t known_dropped_ns;
    bool clock_was_set; /* since the sample before */
};

/* For the time from the sample before until this one, which was taken within `sample`. */
void marks_add_for_sample(struct recorder *recorder, struct period sample, int64_t boot_ns);

void marks_add_start(struct recorder *recorder, int64_t time_ns);
void marks_add_stop(struct recorder *recorder);

#endif
