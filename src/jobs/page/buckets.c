#include "jobs/page/buckets.h"

#include <math.h>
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
