/* Samples from a pmcd: one fetch each, over a connection that is made again when it has to be. */
#ifndef JOBS_RECORD_FEED_H
#define JOBS_RECORD_FEED_H

#include "jobs/record/recorder.h"
#include "jobs/source.h"

struct feed {
    struct recorder *recorder;
    struct source source;
    struct catalog catalog; /* empty while there is no connection */
    pmID *ids;
};

void feed_init(struct feed *feed, struct recorder *recorder, const char *host);
void feed_free(struct feed *feed);

/* Null if the agent does not answer; the recorder has then been told why. The caller frees it. */
pmResult *feed_fetch(struct feed *feed);

#endif
