/* Samples from a pmcd, over a connection that is made again when it has to be. */
#ifndef JOBS_RECORD_FEED_H
#define JOBS_RECORD_FEED_H

#include "jobs/pcp/pmcd_client.h"
#include "jobs/record/recorder.h"

/* The agent's own metrics, which no archive has. An older agent lacks all but the first two. */
enum agent_metric {
    AGENT_MODE,
    AGENT_LINGER,
    AGENT_PID,
    AGENT_OUTAGES,
    AGENT_DROPPED,
    AGENT_PRIVACY,
    AGENT_METRIC_COUNT
};

struct feed {
    struct recorder *recorder;
    struct pmcd_client client;
    struct catalog catalog; /* empty while there is no connection */
    pmID *ids;              /* null likewise */
    size_t id_count;
    int agent_fd; /* readable once a local agent has exited; or negative */

    /* Of the latest sample. */
    pmResult **results;
    size_t result_count;
    size_t run_count; /* of jobs and steps */
    int64_t linger_ns;
    struct agent_losses losses;
    bool is_private;
};

void feed_init(struct feed *feed, struct recorder *recorder, const char *host);
void feed_free(struct feed *feed);

/* False if the agent does not answer; the recorder has then been told why. */
bool feed_fetch(struct feed *feed);
void feed_free_results(struct feed *feed);

#endif
