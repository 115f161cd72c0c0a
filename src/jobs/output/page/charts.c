#include "jobs/output/page/charts.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/ledger/layout.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/output/page/host_series.h"
#include "jobs/pcp/archive_reader.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

/* The lines that the page shows together: those of one host, or of all hosts joined. */

struct curve {
    const struct measure *measure;
    char *key;
    struct bucket *buckets;
    size_t host_count;
    /*
     * For a sum: its value at evenly spaced instants, not a number where a host's part is unknown.
     * The hosts' extremes do not add up to the sum's, since they come at different times.
     */
    double *instants;
    bool *is_partial; /* by bucket */
};

struct chart_set {
    struct grid grid; /* of a power of two, 16 at least */
    struct curve *curves;
    size_t count;
};

enum { MAX_INSTANTS = 1 << 16, MIN_ENCODED_BUCKETS = 16 };

/* No further apart than the closest samples are likely to be, so that each sample is met. */
static size_t instants_per_bucket(struct grid grid)
{
    return (size_t)fmin(ceil(grid_width_s(grid) * 2), (double)MAX_INSTANTS / (double)grid.count);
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

static struct curve *add_curve(struct chart_set *set, const struct measure *measure, char *key,
                               bool is_sum)
{
    set->curves = alloc_resized(set->curves, set->count + 1, sizeof *set->curves);
    struct curve *curve = &set->curves[set->count++];
    *curve =
        (struct curve){measure, .buckets = alloc_zeroed(set->grid.count, sizeof *curve->buckets)};
    curve->key = key;
    if (is_sum) {
        curve->instants = alloc_zeroed(grid_of_instants(set->grid).count, sizeof(double));
        curve->is_partial = alloc_zeroed(set->grid.count, sizeof(bool));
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

/* With `for_total`, it has what chart_set_join needs too. */
static struct chart_set chart_set_of_host(struct grid grid, const struct host_series *host_series,
                                          struct life life, bool for_total)
{
    struct chart_set set = {grid};
    struct grid instants = grid_of_instants(grid);
    struct span present = presence(grid, life);
    for (size_t n = 0; n < host_series->line_count; n++) {
        const struct named_series *line = &host_series->lines[n];
        const char *key = line->measure->key;
        struct curve *curve = add_curve(&set, line->measure,
                                        line->part != NULL ? alloc_format("%s/%s", key, line->part)
                                                           : alloc_string(key),
                                        for_total && line->measure->joining == JOIN_SUM);
        size_t count = 0;
        struct piece *pieces = series_pieces(&line->series, life.span, &count);
        buckets_add(curve->buckets, grid, pieces, count);
        if (curve->instants != NULL)
            fill_instants(curve->instants, instants, present, pieces, count);
        free(pieces);
        if (!buckets_have_data(curve->buckets, grid.count))
            free_curve(&set.curves[--set.count]);
    }
    return set;
}

static void chart_set_free(struct chart_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free_curve(&set->curves[i]);
    free(set->curves);
    *set = (struct chart_set){0};
}

static const struct curve *chart_set_find(const struct chart_set *set, const char *key)
{
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->curves[i].key, key) == 0)
            return &set->curves[i];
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

static void chart_set_join(struct chart_set *total, const struct chart_set *host, struct life life)
{
    for (size_t n = 0; n < host->count; n++) {
        const struct curve *curve = &host->curves[n];
        const struct measure *measure = curve->measure;
        /* One host's gpu0 has nothing to do with another's, but their fans are alike. */
        const char *key = measure->scope == SCOPE_EACH_PART ? measure->key : curve->key;
        const struct curve *found = chart_set_find(total, key);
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

/* Once every host is in. */
static void chart_set_finish_total(struct chart_set *total)
{
    for (size_t i = 0; i < total->count; i++) {
        if (total->curves[i].instants != NULL)
            finish_sum(&total->curves[i], total->grid);
    }
}

static json_t *encode_curves(const struct chart_set *set, size_t stride, size_t *bytes)
{
    json_t *curves = alloc_checked(json_object());
    struct text code = {0};
    *bytes = 0;
    for (size_t n = 0; n < set->count; n++) {
        const struct curve *curve = &set->curves[n];
        text_truncate(&code, 0);
        buckets_encode(&code, curve->buckets, set->grid.count, stride);
        json_object_set_new(curves, curve->key, json_string(text_string(&code)));
        *bytes += strlen(curve->key) + code.length + sizeof "'':'',";
    }
    text_free(&code);
    return curves;
}

/* The curves by key, in as much detail as fits. */
/* From coarse to fine, so that the work is in proportion to what is kept. */
static json_t *chart_set_encode(const struct chart_set *set, size_t max_bytes)
{
    size_t stride = set->grid.count / MIN_ENCODED_BUCKETS;
    size_t bytes = 0;
    json_t *kept = encode_curves(set, stride, &bytes);
    while ((stride /= 2) > 0) {
        json_t *finer = encode_curves(set, stride, &bytes);
        json_decref(bytes <= max_bytes ? kept : finer);
        if (bytes > max_bytes)
            break;
        kept = finer;
    }
    return kept;
}

enum { MAX_THREADS = 8, KEPT_BLOCK_BYTES = 16 << 20 };
/* Powers of two. A short job gets fewer buckets, as it has fewer samples. */
enum { MIN_COLUMNS = 16, MIN_BUCKETS = 1024, MAX_COLUMNS = 1024, MAX_BUCKETS = 4096 };
static const double SHORT_BUCKET_S = 4;

struct part {
    const json_t *host;
    struct life life;
    json_t *view;
    int error;
};

struct chart_work {
    struct part *parts;
    size_t count;
    int64_t origin_ns;
    size_t host_bytes;
    bool has_total;
    atomic_size_t next;
    pthread_mutex_t lock; /* of the total */
    struct chart_set total;
};

static size_t columns_within(struct grid grid, size_t rows, size_t bytes)
{
    size_t columns = grid.count < MAX_COLUMNS ? grid.count : MAX_COLUMNS;
    while (columns > MIN_COLUMNS && columns * rows > bytes)
        columns /= 2;
    return columns;
}

static json_t *encode_shares(const struct bucket *buckets, size_t count, size_t columns,
                             double whole)
{
    struct text code = {0};
    buckets_encode_shares(&code, buckets, count, count / columns, whole);
    json_t *string = json_string(text_string(&code));
    text_free(&code);
    return string;
}

/* Takes its size from `bytes`. */
static json_t *encode_cores(const struct cores *cores, struct grid grid, struct life life,
                            size_t *bytes)
{
    size_t listed = 0;
    for (size_t number = 0; number < cores->count; number++)
        listed += cores->by_number[number].listed;
    grid.count = columns_within(grid, listed, *bytes * 2 / 5);

    json_t *rows = object_new();
    for (size_t number = 0; number < cores->count; number++) {
        struct bucket row[MAX_COLUMNS] = {0};
        size_t count = 0;
        struct piece *pieces = series_pieces(&cores->by_number[number].series, life.span, &count);
        buckets_add(row, grid, pieces, count);
        free(pieces);
        if (!buckets_have_data(row, grid.count))
            continue;
        char name[24];
        size_t size = (size_t)snprintf(name, sizeof name, "%zu", number) + 6 + grid.count;
        json_object_set_new(rows, name, encode_shares(row, grid.count, grid.count, 1));
        *bytes -= size < *bytes ? size : *bytes;
    }
    return rows;
}

static void read_part(struct chart_work *run, struct part *part)
{
    struct grid grid = run->total.grid;
    size_t bytes = run->host_bytes;
    double cpus = json_number_value(json_object_get(part->host, "cpus_allocated"));
    size_t columns = columns_within(grid, cpus > 0 ? (size_t)cpus : 1, bytes);
    struct host_series host_series = {0};
    if (json_is_string(json_object_get(part->host, "archive")) &&
        json_is_string(json_object_get(part->host, "instance")))
        part->error = host_series_read(
            &(struct host_series_request){part->host, run->origin_ns, part->life,
                                          grid_width_s((struct grid){grid.span, columns * 2})},
            &host_series);

    struct chart_set set = chart_set_of_host(grid, &host_series, part->life, run->has_total);
    part->view = object_new();
    object_set_text(part->view, "name", json_string_value(json_object_get(part->host, "host")));
    json_object_set_new(part->view, "cores",
                        encode_cores(&host_series.cores, grid, part->life, &bytes));
    host_series_free(&host_series);

    const struct curve *cpu = chart_set_find(&set, "cpu");
    if (run->has_total && cpu != NULL && cpus > 0) {
        columns = columns_within(grid, 1, bytes / 10);
        json_object_set_new(part->view, "load",
                            encode_shares(cpu->buckets, grid.count, columns, cpus));
        bytes -= columns < bytes ? columns : bytes;
    }
    json_object_set_new(part->view, "curves", chart_set_encode(&set, bytes));
    if (run->has_total) {
        pthread_mutex_lock(&run->lock);
        chart_set_join(&run->total, &set, part->life);
        pthread_mutex_unlock(&run->lock);
    }
    chart_set_free(&set);
}

static void *read_parts(void *context)
{
    struct chart_work *run = context;
    for (size_t i = 0; (i = atomic_fetch_add(&run->next, 1)) < run->count;)
        read_part(run, &run->parts[i]);
    return NULL;
}

static void read_in_threads(struct chart_work *run)
{
    cpu_set_t allowed;
    size_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                      : MAX_THREADS;
    pthread_t threads[MAX_THREADS - 1];
    size_t started = 0;
    while (started < COUNT_OF(threads) && started + 1 < cpus && started + 1 < run->count &&
           pthread_create(&threads[started], NULL, read_parts, run) == 0)
        started++;
    read_parts(run);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

static void note_problem(const struct part *part, json_t *problems)
{
    char reason[PM_MAXERRMSGLEN];
    const char *host = json_string_value(json_object_get(part->host, "host"));
    char *problem =
        alloc_format("the charts lack some or all of %s: %s: %s", host ? host : "a host",
                     json_string_value(json_object_get(part->host, "archive")),
                     archive_error(part->error, reason));
    message_print("%s", problem);
    json_array_append_new(problems, json_string(problem));
    free(problem);
}

static json_t *encode_total(struct chart_set *total, size_t bytes)
{
    chart_set_finish_total(total);
    json_t *host_counts = object_new();
    for (size_t i = 0; i < total->count; i++)
        object_set_integer(host_counts, total->curves[i].key, (int64_t)total->curves[i].host_count);
    return json_pack("{so so}", "curves", chart_set_encode(total, bytes), "host_counts",
                     host_counts);
}

static json_t *read_run(struct chart_work *run, struct span span, size_t bytes, json_t *problems)
{
    size_t buckets = MIN_BUCKETS;
    while (buckets < MAX_BUCKETS && (double)buckets * SHORT_BUCKET_S < span.until_s - span.from_s)
        buckets *= 2;
    size_t total_bytes = run->has_total ? bytes / 4 : 0;
    run->total.grid = (struct grid){span, buckets};
    run->host_bytes = (bytes - total_bytes) / run->count;
    pthread_mutex_init(&run->lock, NULL);
    read_in_threads(run);
    pthread_mutex_destroy(&run->lock);

    json_t *hosts = alloc_checked(json_array());
    for (size_t i = 0; i < run->count; i++) {
        json_array_append_new(hosts, run->parts[i].view);
        if (run->parts[i].error < 0)
            note_problem(&run->parts[i], problems);
    }
    json_t *encoded =
        json_pack("{sf sf so}", "from", span.from_s, "until", span.until_s, "hosts", hosts);
    if (run->has_total)
        json_object_set_new(encoded, "total", encode_total(&run->total, total_bytes));
    chart_set_free(&run->total);
    return encoded;
}

static int compare_starts(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct part *)left)->life.span.from_s,
                       ((const struct part *)right)->life.span.from_s);
}

static size_t list_parts(const json_t *hosts, int64_t origin_ns, struct part *parts)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        int64_t start_ns = ledger_record_time(host, "start");
        int64_t end_ns = ledger_record_until(host);
        if (start_ns < 0 || end_ns < 0)
            continue;
        struct span span = {(double)(start_ns - origin_ns) / SECOND,
                            (double)(end_ns - origin_ns) / SECOND};
        span.until_s = fmax(span.until_s, span.from_s + 0.001);
        parts[count++] = (struct part){host,
                                       {span, json_object_get(host, "end") != NULL,
                                        !json_is_false(json_object_get(host, "complete"))}};
    }
    qsort(parts, count, sizeof *parts, compare_starts);
    return count;
}

static bool differ(const struct part *a, const struct part *b, const char *field)
{
    const json_t *left = json_object_get(a->host, field);
    return left != NULL && !json_equal(left, json_object_get(b->host, field));
}

json_t *charts_read(const json_t *hosts, int64_t origin_ns, size_t max_bytes, json_t *problems)
{
    /* Each host needs about the memory that the last one freed, and new pages are slow to get. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    mallopt(M_TOP_PAD, 4 * KEPT_BLOCK_BYTES);

    struct part *parts = alloc_zeroed(json_array_size(hosts) + 1, sizeof *parts);
    size_t count = list_parts(hosts, origin_ns, parts);
    bool has_total = false;
    for (size_t i = 1; i < count; i++)
        has_total |= differ(&parts[0], &parts[i], "host");

    /* The waits between attempts, which can be days, get no buckets. */
    json_t *runs = alloc_checked(json_array());
    for (size_t first = 0, end = 1; first < count; first = end++) {
        struct span span = parts[first].life.span;
        for (; end < count && parts[end].life.span.from_s < span.until_s; end++)
            span.until_s = fmax(span.until_s, parts[end].life.span.until_s);
        struct chart_work run = {&parts[first], end - first, origin_ns, .has_total = has_total};
        json_array_append_new(runs, read_run(&run, span, max_bytes / count * run.count, problems));
    }
    free(parts);
    return runs;
}
