#include "jobs/output/page/series.h"

#include "common/alloc.h"
#include "common/index.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* None of these needs escaping in JSON or HTML. decode.js has the same. */
static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
enum { GAP = '.', AS_BEFORE = '~', WITH_EXTREMES = '*' };
enum { LOWEST_EXPONENT = -9, EXPONENTS = 29, MANTISSAS = 9000, FULL_SHARE = 50 };

double grid_overlap_s(struct grid grid, size_t position, struct span span)
{
    double width_s = grid_width_s(grid);
    double from_s = grid.span.from_s + (double)position * width_s;
    double overlap_s = lesser(span.until_s, from_s + width_s) - greater(span.from_s, from_s);
    return overlap_s > width_s * 1e-6 ? overlap_s : 0;
}

/* `begin` and `end` are in units of one bucket. */
static void spread(struct bucket *buckets, struct grid grid, double begin, double end, double first,
                   double last)
{
    double width_s = grid_width_s(grid);
    double slope = (last - first) / (end - begin);
    for (size_t i = begin > 0 ? (size_t)begin : 0; i < grid.count && (double)i < end; i++) {
        double left = greater(begin, (double)i);
        double right = lesser(end, (double)(i + 1));
        /* Rounding must not carry a value into the gap next to it. */
        if (right - left < 1e-6 && right - left < end - begin)
            continue;
        double at_left = first + slope * (left - begin);
        double at_right = first + slope * (right - begin);
        double known_s = (right - left) * width_s;
        bucket_merge(&buckets[i],
                     &(struct bucket){(at_left + at_right) / 2 * known_s, known_s,
                                      lesser(at_left, at_right), greater(at_left, at_right)});
    }
}

void buckets_add(struct bucket *buckets, struct grid grid, const struct piece *pieces, size_t count)
{
    double per_second = 1 / grid_width_s(grid);
    for (size_t n = 0; n < count; n++) {
        const struct piece *piece = &pieces[n];
        double begin = (piece->span.from_s - grid.span.from_s) * per_second;
        double end = (piece->span.until_s - grid.span.from_s) * per_second;
        if (!(end > begin) || begin >= (double)grid.count)
            continue;
        if (begin < 0 || end > (double)((int)begin + 1)) {
            spread(buckets, grid, begin, end, piece->first, piece->last);
            continue;
        }
        double known_s = piece->span.until_s - piece->span.from_s;
        bucket_merge(&buckets[(int)begin],
                     &(struct bucket){(piece->first + piece->last) / 2 * known_s, known_s,
                                      lesser(piece->first, piece->last),
                                      greater(piece->first, piece->last)});
    }
}

bool buckets_have_data(const struct bucket *buckets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (bucket_is_known(&buckets[i]))
            return true;
    }
    return false;
}

static struct bucket joined(const struct bucket *buckets, size_t count)
{
    struct bucket whole = {0};
    for (size_t i = 0; i < count; i++)
        bucket_merge(&whole, &buckets[i]);
    return whole;
}

/* Four significant decimal digits and an exponent, in three characters. */
static void encode_number(char *code, double number)
{
    long value = 0;
    if (number >= 1e-6) {
        int exponent = (int)floor(log10(lesser(number, 1e22))) - 3;
        value = 1 + (long)(exponent - LOWEST_EXPONENT) * MANTISSAS +
                lround(lesser(number, 1e22) / pow(10, exponent)) - 1000;
    }
    _Static_assert(EXPONENTS * MANTISSAS < 64 * 64 * 64, "three characters must do");
    for (int i = 2; i >= 0; i--, value /= 64)
        code[i] = digits[value % 64];
}

static void encode_bucket(char code[static 11], const struct bucket *bucket)
{
    memset(code, '\0', 11);
    if (!bucket_is_known(bucket)) {
        code[0] = GAP;
        return;
    }
    encode_number(code, bucket_mean(bucket));
    /* Extremes this near to each other would not show. */
    if (bucket->high - bucket->low > bucket->high * 0.002) {
        code[3] = WITH_EXTREMES;
        encode_number(code + 4, bucket->low);
        encode_number(code + 7, bucket->high);
    }
}

void buckets_encode(struct text *text, const struct bucket *buckets, size_t count, size_t stride)
{
    char before[11] = "";
    for (size_t i = 0; i + stride <= count; i += stride) {
        struct bucket bucket = joined(&buckets[i], stride);
        char code[11];
        encode_bucket(code, &bucket);
        text_append(text, strcmp(code, before) == 0 ? (char[]){AS_BEFORE, '\0'} : code);
        memcpy(before, code, sizeof before);
    }
}

void buckets_encode_shares(struct text *text, const struct bucket *buckets, size_t count,
                           size_t stride, double whole)
{
    for (size_t i = 0; i + stride <= count; i += stride) {
        struct bucket bucket = joined(&buckets[i], stride);
        char code = GAP;
        if (bucket_is_known(&bucket))
            code = digits[lround(lesser(greater(bucket_mean(&bucket) / whole, 0), 1) * FULL_SHARE)];
        text_append_bytes(text, &code, 1);
    }
}

/* With too few samples to show their pace, pmlogger's default is assumed. */
static const double ASSUMED_INTERVAL_S = 60;
static const double SHORTEST_GAP_S = 30;
static const double LONE_SAMPLE_S = 0.001;

void series_add(struct series *series, double time_s, double value, double clock_s)
{
    if (!isfinite(value) || !isfinite(clock_s)) {
        series->broken = true;
        return;
    }
    if (series->count > 0 && time_s <= series->samples[series->count - 1].time_s)
        return;
    if (series->count == series->capacity)
        series->samples = alloc_room(series->samples, &series->capacity, series->count + 1,
                                     sizeof *series->samples);
    series->samples[series->count++] = (struct sample){time_s, value, clock_s, series->broken};
    series->broken = false;
    /* Dozens of series grow in turn, too many for the processor's own prefetching. */
    if (series->count + 4 < series->capacity)
        __builtin_prefetch(&series->samples[series->count + 4], 1);
}

void series_free(struct series *series)
{
    free(series->samples);
    *series = (struct series){0};
}

static void end_with_life(struct series *series, struct life life)
{
    size_t within = 0;
    while (within < series->count && series->samples[within].time_s <= life.span.until_s)
        within++;
    bool has_sample_at_end = within > 0 && series->samples[within - 1].time_s == life.span.until_s;
    if (within < series->count && life.has_finals && series->kind != SERIES_GAUGE) {
        /* The ledger rounds the end down, so a sample that seems to be at it came just before. */
        struct sample *final = &series->samples[has_sample_at_end ? within - 1 : within++];
        bool after_break = final->after_break;
        *final = has_sample_at_end ? final[1] : *final;
        if (!series->has_own_clock)
            final->clock_s = life.span.until_s;
        final->time_s = life.span.until_s;
        final->after_break = after_break;
    }
    series->count = within;
}

void series_fit_to_life(struct series *series, struct life life)
{
    if (life.has_ended)
        end_with_life(series, life);
    if (series->kind == SERIES_GAUGE || series->count == 0 ||
        series->samples[0].time_s <= life.span.from_s)
        return;
    series->samples =
        alloc_room(series->samples, &series->capacity, series->count + 1, sizeof *series->samples);
    memmove(series->samples + 1, series->samples, series->count++ * sizeof *series->samples);
    series->samples[0] =
        (struct sample){life.span.from_s, 0, series->has_own_clock ? 0 : life.span.from_s};
    series->samples[1].after_break = false;
}

static int compare_lengths(const void *left, const void *right)
{
    return INDEX_ORDER(*(const double *)left, *(const double *)right);
}

/* The median of some of the intervals. The first and the last are cut short by the job's life. */
static double usual_interval_s(const struct series *series)
{
    double lengths[101];
    size_t count = 0;
    size_t stride = series->count / COUNT_OF(lengths) + 1;
    for (size_t i = 2; i + 1 < series->count; i += stride)
        lengths[count++] = series->samples[i].time_s - series->samples[i - 1].time_s;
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

static inline bool follows_on(const struct series *series, size_t position, double gap_s)
{
    if (position == 0 || position >= series->count)
        return false;
    const struct sample *sample = &series->samples[position];
    return !sample->after_break && sample->time_s - sample[-1].time_s <= gap_s &&
           (series->kind != SERIES_COUNTER ||
            (sample->value >= sample[-1].value && sample->clock_s >= sample[-1].clock_s));
}

static void draw_levels(const struct series *series, struct pen *pen, double gap_s)
{
    for (size_t i = 0; i < series->count; i++) {
        const struct sample *sample = &series->samples[i];
        if (follows_on(series, i, gap_s))
            draw(pen, (struct span){sample[-1].time_s, sample->time_s},
                 series->kind == SERIES_LEVEL ? sample->value : sample[-1].value, sample->value);
        else if (series->kind == SERIES_GAUGE && !follows_on(series, i + 1, gap_s))
            draw(pen, (struct span){sample->time_s - LONE_SAMPLE_S, sample->time_s}, sample->value,
                 sample->value);
    }
}

static void draw_peaks(const struct series *series, struct pen *pen, double gap_s)
{
    for (size_t i = 1; i < series->count; i++) {
        const struct sample *sample = &series->samples[i];
        if (!follows_on(series, i, gap_s))
            continue;
        double rise_s = greater(sample[-1].time_s, sample->time_s - LONE_SAMPLE_S);
        draw(pen, (struct span){sample[-1].time_s, rise_s}, sample[-1].value, sample[-1].value);
        draw(pen, (struct span){rise_s, sample->time_s}, sample->value, sample->value);
    }
}

/* A rate over a moment is mostly the error in its times, so moments join a longer interval. */
static void draw_rates(const struct series *series, struct pen *pen, double gap_s, double moment_s)
{
    const struct sample *base = series->samples;
    for (size_t i = 1; i < series->count; i++) {
        const struct sample *sample = &series->samples[i];
        if (!follows_on(series, i, gap_s)) {
            base = sample;
            continue;
        }
        if (follows_on(series, i + 1, gap_s) &&
            (sample->time_s - base->time_s < moment_s ||
             (!follows_on(series, i + 2, gap_s) && sample[1].time_s - sample->time_s < moment_s)))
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

struct piece *series_pieces(const struct series *series, struct span limits, size_t *count)
{
    double usual_s = usual_interval_s(series);
    double gap_s = fmax(2.5 * (isnan(usual_s) ? ASSUMED_INTERVAL_S : usual_s), SHORTEST_GAP_S) +
                   series->skipped_s;
    size_t most = (series->kind == SERIES_PEAK ? 2 : 1) * series->count + 1;
    struct pen pen = {limits, alloc_resized(NULL, most, sizeof *pen.pieces)};
    if (series->kind == SERIES_COUNTER)
        draw_rates(series, &pen, gap_s, isnan(usual_s) ? 0.1 : fmin(usual_s / 4, 1));
    else if (series->kind == SERIES_PEAK)
        draw_peaks(series, &pen, gap_s);
    else
        draw_levels(series, &pen, gap_s);
    *count = pen.count;
    return pen.pieces;
}
