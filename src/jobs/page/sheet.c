#include "jobs/page/sheet.h"

#include "common/alloc.h"

#include <math.h>
#include <string.h>

enum { MOST_INSTANTS = 1 << 16, FEWEST_BUCKETS = 16 };

/* No further apart than the closest samples are likely to be, so that each sample is met. */
static size_t instants_per_bucket(struct grid grid)
{
    return (size_t)fmin(ceil(grid_width_s(grid) * 2), (double)MOST_INSTANTS / (double)grid.count);
}

static struct grid grid_of_instants(struct grid grid)
{
    return (struct grid){grid.span, grid.count * instants_per_bucket(grid)};
}

/* An instant is the middle of its cell. This is the first one that is not before the time. */
static inline size_t instant_at(struct grid instants, double time_s)
{
    double position = (time_s - instants.span.from_s) * (1 / grid_width_s(instants)) + 0.5;
    if (position >= (double)instants.count)
        return instants.count;
    return position > 0 ? (size_t)position : 0;
}

/* A host that still runs has an unknown part in what follows its newest figures. */
static struct span presence(struct grid grid, struct life life)
{
    return (struct span){life.span.from_s, life.has_ended ? life.span.until_s : grid.span.until_s};
}

static void fill_instants(double *values, struct grid instants, struct span present,
                          const struct piece *pieces, size_t count)
{
    size_t end = instant_at(instants, present.until_s);
    for (size_t i = instant_at(instants, present.from_s); i < end; i++)
        values[i] = NAN;
    for (size_t n = 0; n < count; n++) {
        const struct piece *piece = &pieces[n];
        end = instant_at(instants, piece->span.until_s);
        for (size_t i = instant_at(instants, piece->span.from_s); i < end; i++)
            values[i] = piece->last;
    }
}

static struct curve *add_curve(struct sheet *sheet, const struct measure *measure, char *key,
                               bool is_sum)
{
    sheet->curves = alloc_resized(sheet->curves, sheet->count + 1, sizeof *sheet->curves);
    struct curve *curve = &sheet->curves[sheet->count++];
    *curve =
        (struct curve){measure, .buckets = alloc_zeroed(sheet->grid.count, sizeof *curve->buckets)};
    curve->key = key;
    if (is_sum) {
        curve->instants = alloc_zeroed(grid_of_instants(sheet->grid).count, sizeof(double));
        curve->is_partial = alloc_zeroed(sheet->grid.count, sizeof(bool));
    }
    return curve;
}

static void free_curve(struct curve *curve)
{
    free(curve->key);
    free(curve->buckets);
    free(curve->instants);
    free(curve->is_partial);
}

struct sheet sheet_of_host(struct grid grid, const struct trace *trace, struct life life,
                           bool for_total)
{
    struct sheet sheet = {grid};
    struct grid instants = grid_of_instants(grid);
    struct span present = presence(grid, life);
    for (size_t n = 0; n < trace->line_count; n++) {
        const struct line *line = &trace->lines[n];
        const char *key = line->measure->key;
        struct curve *curve = add_curve(&sheet, line->measure,
                                        line->part != NULL ? alloc_format("%s/%s", key, line->part)
                                                           : alloc_string(key),
                                        for_total && line->measure->joining == JOIN_SUM);
        size_t count = 0;
        struct piece *pieces = track_pieces(&line->track, life.span, &count);
        buckets_add(curve->buckets, grid, pieces, count);
        if (curve->instants != NULL)
            fill_instants(curve->instants, instants, present, pieces, count);
        free(pieces);
        if (!buckets_have_data(curve->buckets, grid.count))
            free_curve(&sheet.curves[--sheet.count]);
    }
    return sheet;
}

void sheet_free(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++)
        free_curve(&sheet->curves[i]);
    free(sheet->curves);
    *sheet = (struct sheet){0};
}

const struct curve *sheet_find(const struct sheet *sheet, const char *key)
{
    for (size_t i = 0; i < sheet->count; i++) {
        if (strcmp(sheet->curves[i].key, key) == 0)
            return &sheet->curves[i];
    }
    return NULL;
}

static void add_to_sum(struct curve *sum, const struct curve *curve, struct grid grid,
                       struct span present)
{
    for (size_t i = 0; i < grid.count; i++) {
        const struct bucket *part = &curve->buckets[i];
        double present_s = grid_overlap_s(grid, i, present);
        if (!bucket_is_known(part)) {
            sum->is_partial[i] |= present_s > 0;
            continue;
        }
        sum->buckets[i].area += bucket_mean(part) * present_s;
        sum->buckets[i].known_s = grid_width_s(grid);
        sum->buckets[i].high = greater(sum->buckets[i].high, part->high);
    }
    size_t instant_count = grid_of_instants(grid).count;
    for (size_t i = 0; i < instant_count; i++)
        sum->instants[i] += curve->instants[i];
}

static void add_to_spread(struct curve *joined, const struct curve *curve, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct bucket *part = &curve->buckets[i];
        struct bucket *whole = &joined->buckets[i];
        if (!bucket_is_known(part))
            continue;
        if (curve->measure->joining == JOIN_MEAN)
            bucket_merge(whole, &(struct bucket){bucket_mean(part), 1, part->low, part->high});
        else
            *whole =
                (struct bucket){greater(whole->area, bucket_mean(part)), 1,
                                greater(whole->low, part->low), greater(whole->high, part->high)};
    }
}

void sheet_join(struct sheet *total, const struct sheet *host, struct life life)
{
    for (size_t n = 0; n < host->count; n++) {
        const struct curve *curve = &host->curves[n];
        const struct measure *measure = curve->measure;
        /* One host's gpu0 has nothing to do with another's, but their fans are alike. */
        const char *key = measure->scope == SCOPE_EACH_PART ? measure->key : curve->key;
        const struct curve *found = sheet_find(total, key);
        struct curve *joined = found != NULL ? &total->curves[found - total->curves]
                                             : add_curve(total, measure, alloc_string(key),
                                                         measure->joining == JOIN_SUM);
        joined->host_count += curve == host->curves || curve[-1].measure != measure ||
                              measure->scope != SCOPE_EACH_PART;
        if (measure->joining == JOIN_SUM)
            add_to_sum(joined, curve, total->grid, presence(total->grid, life));
        else
            add_to_spread(joined, curve, total->grid.count);
    }
}

static void finish_sum(struct curve *sum, struct grid grid)
{
    size_t per_bucket = instants_per_bucket(grid);
    for (size_t i = 0; i < grid.count; i++) {
        struct bucket *bucket = &sum->buckets[i];
        if (sum->is_partial[i] || !bucket_is_known(bucket)) {
            *bucket = (struct bucket){0};
            continue;
        }
        bucket->low = bucket_mean(bucket);
        bucket->high = greater(bucket->high, bucket->low);
        for (size_t j = i * per_bucket; j < (i + 1) * per_bucket; j++) {
            bucket->low = lesser(bucket->low, sum->instants[j]);
            bucket->high = greater(bucket->high, sum->instants[j]);
        }
    }
}

void sheet_finish_total(struct sheet *total)
{
    for (size_t i = 0; i < total->count; i++) {
        if (total->curves[i].instants != NULL)
            finish_sum(&total->curves[i], total->grid);
    }
}

static json_t *encode_curves(const struct sheet *sheet, size_t stride, size_t *bytes)
{
    json_t *curves = alloc_checked(json_object());
    struct text code = {0};
    *bytes = 0;
    for (size_t n = 0; n < sheet->count; n++) {
        const struct curve *curve = &sheet->curves[n];
        text_truncate(&code, 0);
        buckets_encode(&code, curve->buckets, sheet->grid.count, stride);
        json_object_set_new(curves, curve->key, json_string(text_string(&code)));
        *bytes += strlen(curve->key) + code.length + sizeof "'':'',";
    }
    text_free(&code);
    return curves;
}

/* From coarse to fine, so that the work is in proportion to what is kept. */
json_t *sheet_encode(const struct sheet *sheet, size_t most_bytes)
{
    size_t stride = sheet->grid.count / FEWEST_BUCKETS;
    size_t bytes = 0;
    json_t *kept = encode_curves(sheet, stride, &bytes);
    while ((stride /= 2) > 0) {
        json_t *finer = encode_curves(sheet, stride, &bytes);
        json_decref(bytes <= most_bytes ? kept : finer);
        if (bytes > most_bytes)
            break;
        kept = finer;
    }
    return kept;
}
