/* The samples of one figure on one host, and what they say about the time between them. */
#ifndef JOBS_PAGE_TRACK_H
#define JOBS_PAGE_TRACK_H

#include "jobs/page/buckets.h"

enum track_kind {
    TRACK_GAUGE,   /* known at each sample, and drawn straight between them */
    TRACK_LEVEL,   /* such as a high-water mark: it holds since the sample before */
    TRACK_COUNTER, /* drawn as its growth over that of `clock_s` */
};

struct sample {
    double time_s;
    double value;
    double clock_s; /* the time, or how much of it a sensor has measured */
    bool after_break;
};

struct track {
    enum track_kind kind;
    struct sample *samples;
    size_t count;
    size_t capacity;
    bool has_own_clock;
    bool broken; /* since the last sample */
    /* Samples this much further apart than the archive's records were left out on purpose. */
    double skipped_s;
};

/* A host's part in a job. */
struct life {
    struct span span;
    bool has_ended;
    bool has_finals; /* what is sampled after the end is as it was at the end */
};

void track_add(struct track *track, double time_s, double value, double clock_s);
void track_free(struct track *track);

/*
 * For a figure of the job's own, once all samples are in: counters start from 0 with the job, and
 * stop with it, however much later they were sampled.
 */
void track_fit_to_life(struct track *track, struct life life);

/* Each stretch within `limits` over which the figure is known, in order. The caller frees them. */
struct piece *track_pieces(const struct track *track, struct span limits, size_t *count);

#endif
