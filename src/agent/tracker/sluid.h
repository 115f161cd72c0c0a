/*
 * Finds the number of a job whose directory is named by Slurm's SLUID. The Prolog hook knows it,
 * and so does the process title of each slurmstepd.
 */
#ifndef AGENT_TRACKER_SLUID_H
#define AGENT_TRACKER_SLUID_H

#include "agent/tracker/event_loop.h"

struct run;
struct tracker;

struct sluid_lookup {
    bool is_unknown; /* the job's id is still its SLUID */
    bool is_awaited; /* and the job is not listed for that reason */
    uint32_t number; /* 0 until it is found */
    struct timer timer;
    int64_t began_ns;
    struct sluid_task *task;
};

/*
 * The job waits to be listed for a second, or for longer while nothing runs in it. The look-up
 * then goes on for as long as the job does.
 */
void sluid_start_lookup(struct tracker *tracker, struct run *job);
void sluid_end_lookup(struct tracker *tracker, struct run *job);

/* Ends the look-up. Not within a request, if the job is listed. */
void sluid_set_number(struct tracker *tracker, struct run *job, uint32_t number);

#endif
