#include "jobs/page/track.h"

#include "common/alloc.h"
#include "common/index.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With too few samples to show their pace, pmlogger's default is assumed. */
static const double ASSUMED_INTERVAL_S = 60;
static const double SHORTEST_GAP_S = 30;
static const double LONE_SAMPLE_S = 0.001;

void track_add(struct track *track, double time_s, double value, double clock_s)
{
    if (!isfinite(value) || !isfinite(clock_s)) {
        track->broken = true;
        return;
    }
    if (track->count > 0 && time_s <= track->samples[track->count - 1].time_s)
        return;
    if (track->count == track->capacity)
        track->samples =
            alloc_room(track->samples, &track->capacity, track->count + 1, sizeof *track->samples);
    track->samples[track->count++] = (struct sample){time_s, value, clock_s, track->broken};
    track->broken = false;
    /* Dozens of tracks grow by turns, which is more than the processor foresees. */
    if (track->count + 4 < track->capacity)
        __builtin_prefetch(&track->samples[track->count + 4], 1);
}

void track_free(struct track *track)
{
    free(track->samples);
    *track = (struct track){0};
}

static void end_with_life(struct track *track, struct life life)
{
    size_t within = 0;
    while (within < track->count && track->samples[within].time_s <= life.span.until_s)
        within++;
    bool has_sample_at_end = within > 0 && track->samples[within - 1].time_s == life.span.until_s;
    if (within < track->count && life.has_finals && track->kind != TRACK_GAUGE) {
        /* The ledger rounds the end down, so a sample that seems to be at it came just before. */
        struct sample *final = &track->samples[has_sample_at_end ? within - 1 : within++];
        bool after_break = final->after_break;
        *final = has_sample_at_end ? final[1] : *final;
        if (!track->has_own_clock)
            final->clock_s = life.span.until_s;
        final->time_s = life.span.until_s;
        final->after_break = after_break;
    }
    track->count = within;
}

void track_fit_to_life(struct track *track, struct life life)
{
    if (life.has_ended)
        end_with_life(track, life);
    if (track->kind == TRACK_GAUGE || track->count == 0 ||
        track->samples[0].time_s <= life.span.from_s)
        return;
    track->samples =
        alloc_room(track->samples, &track->capacity, track->count + 1, sizeof *track->samples);
    memmove(track->samples + 1, track->samples, track->count++ * sizeof *track->samples);
    track->samples[0] =
        (struct sample){life.span.from_s, 0, track->has_own_clock ? 0 : life.span.from_s};
    track->samples[1].after_break = false;
}

static int compare_lengths(const void *left, const void *right)
{
    return INDEX_ORDER(*(const double *)left, *(const double *)right);
}

/* The median of some of the intervals. The first and the last are cut short by the job's life. */
static double usual_interval_s(const struct track *track)
{
    double lengths[101];
    size_t count = 0;
    size_t stride = track->count / COUNT_OF(lengths) + 1;
    for (size_t i = 2; i + 1 < track->count; i += stride)
        lengths[count++] = track->samples[i].time_s - track->samples[i - 1].time_s;
    if (count < 2)
        return NAN;
    qsort(lengths, count, sizeof *lengths, compare_lengths);
    return lengths[(count - 1) / 2];
}

struct pen {
    struct span limits;
    struct piece *pieces;
    size_t count;
};

static inline void draw(struct pen *pen, struct span span, double first, double last)
{
    if (span.from_s < pen->limits.from_s || span.until_s > pen->limits.until_s) {
        struct span within = {fmax(span.from_s, pen->limits.from_s),
                              fmin(span.until_s, pen->limits.until_s)};
        double slope = (last - first) / (span.until_s - span.from_s);
        last = first + slope * (within.until_s - span.from_s);
        first += slope * (within.from_s - span.from_s);
        span = within;
    }
    if (span.until_s > span.from_s)
        pen->pieces[pen->count++] = (struct piece){span, first, last};
}

static inline bool follows_on(const struct track *track, size_t position, double gap_s)
{
    if (position == 0 || position >= track->count)
        return false;
    const struct sample *sample = &track->samples[position];
    return !sample->after_break && sample->time_s - sample[-1].time_s <= gap_s &&
           (track->kind != TRACK_COUNTER ||
            (sample->value >= sample[-1].value && sample->clock_s >= sample[-1].clock_s));
}

static void draw_levels(const struct track *track, struct pen *pen, double gap_s)
{
    for (size_t i = 0; i < track->count; i++) {
        const struct sample *sample = &track->samples[i];
        if (follows_on(track, i, gap_s))
            draw(pen, (struct span){sample[-1].time_s, sample->time_s},
                 track->kind == TRACK_LEVEL ? sample->value : sample[-1].value, sample->value);
        else if (track->kind == TRACK_GAUGE && !follows_on(track, i + 1, gap_s))
            draw(pen, (struct span){sample->time_s - LONE_SAMPLE_S, sample->time_s}, sample->value,
                 sample->value);
    }
}

/* A rate over a moment is mostly the error in its times, so moments join a longer interval. */
static void draw_rates(const struct track *track, struct pen *pen, double gap_s, double moment_s)
{
    const struct sample *base = track->samples;
    for (size_t i = 1; i < track->count; i++) {
        const struct sample *sample = &track->samples[i];
        if (!follows_on(track, i, gap_s)) {
            base = sample;
            continue;
        }
        if (follows_on(track, i + 1, gap_s) &&
            (sample->time_s - base->time_s < moment_s ||
             (!follows_on(track, i + 2, gap_s) && sample[1].time_s - sample->time_s < moment_s)))
            continue;
        double measured_s = sample->clock_s - base->clock_s;
        if (measured_s > 0) {
            double rate = (sample->value - base->value) / measured_s;
            draw(pen, (struct span){base->time_s, sample->time_s}, rate, rate);
        }
        /* A sensor can be slower than the sampling, but one that stays silent has stopped. */
        if (measured_s > 0 || sample->time_s - base->time_s > SHORTEST_GAP_S / 6)
            base = sample;
    }
}

struct piece *track_pieces(const struct track *track, struct span limits, size_t *count)
{
    double usual_s = usual_interval_s(track);
    double gap_s = fmax(2.5 * (isnan(usual_s) ? ASSUMED_INTERVAL_S : usual_s), SHORTEST_GAP_S) +
                   track->skipped_s;
    struct pen pen = {limits, alloc_resized(NULL, track->count + 1, sizeof *pen.pieces)};
    if (track->kind == TRACK_COUNTER)
        draw_rates(track, &pen, gap_s, isnan(usual_s) ? 0.1 : fmin(usual_s / 4, 1));
    else
        draw_levels(track, &pen, gap_s);
    *count = pen.count;
    return pen.pieces;
}
