/* The samples of one figure on one host, and their reduction to equal spans of time. */
#ifndef JOBS_OUTPUT_PAGE_SERIES_H
#define JOBS_OUTPUT_PAGE_SERIES_H

#include "common/text.h"

#include <stdbool.h>
#include <stddef.h>

/* A line of a chart, reduced to equal spans of time. Each keeps its mean and its extremes. */

/* Times are seconds since the job's start. */
struct span {
    double from_s;
    double until_s;
};

/* A value that goes evenly from `first` to `last`. */
struct piece {
    struct span span;
    double first;
    double last;
};

struct grid {
    struct span span;
    size_t count;
};

/* All zeros is a bucket of which nothing is known. */
struct bucket {
    double area; /* value times seconds */
    double known_s;
    double low;
    double high;
};

/* Unlike fmin and fmax, these take one instruction. Both give `a` if `b` is not a number. */
static inline double lesser(double a, double b)
{
    return b < a ? b : a;
}

static inline double greater(double a, double b)
{
    return b > a ? b : a;
}

static inline double grid_width_s(struct grid grid)
{
    return (grid.span.until_s - grid.span.from_s) / (double)grid.count;
}

static inline bool bucket_is_known(const struct bucket *bucket)
{
    return bucket->known_s > 0;
}

static inline double bucket_mean(const struct bucket *bucket)
{
    return bucket->area / bucket->known_s;
}

/* The length of the part of `span` that lies in a bucket. */
double grid_overlap_s(struct grid grid, size_t position, struct span span);

static inline void bucket_merge(struct bucket *bucket, const struct bucket *other)
{
    if (!bucket_is_known(bucket))
        *bucket = *other;
    else if (bucket_is_known(other))
        *bucket =
            (struct bucket){bucket->area + other->area, bucket->known_s + other->known_s,
                            lesser(bucket->low, other->low), greater(bucket->high, other->high)};
}

/* What is outside the grid is left out. */
void buckets_add(struct bucket *buckets, struct grid grid, const struct piece *pieces,
                 size_t count);
bool buckets_have_data(const struct bucket *buckets, size_t count);

/* Both join every `stride` buckets into one, and write what decode.js reads. */
void buckets_encode(struct text *text, const struct bucket *buckets, size_t count, size_t stride);
/* For a heat map: each mean as a share of `whole`, in one character. */
void buckets_encode_shares(struct text *text, const struct bucket *buckets, size_t count,
                           size_t stride, double whole);

enum series_kind {
    SERIES_GAUGE,   /* known at each sample, and drawn straight between them */
    SERIES_LEVEL,   /* such as the node's size: it holds since the sample before */
    SERIES_PEAK,    /* a high-water mark: it rises only at the sample that shows it */
    SERIES_COUNTER, /* drawn as its growth over that of `clock_s` */
};

struct sample {
    double time_s;
    double value;
    double clock_s; /* the time, or how much of it a sensor has measured */
    bool after_break;
};

struct series {
    enum series_kind kind;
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

void series_add(struct series *series, double time_s, double value, double clock_s);
void series_free(struct series *series);

/*
 * For a figure of the job's own, once all samples are in: counters start from 0 with the job, and
 * stop with it, however much later they were sampled.
 */
void series_fit_to_life(struct series *series, struct life life);

/* Each stretch within `limits` over which the figure is known, in order. The caller frees them. */
struct piece *series_pieces(const struct series *series, struct span limits, size_t *count);

#endif
