#include "jobs/page/charts.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/command.h"
#include "jobs/compat.h"
#include "jobs/ledger/layout.h"
#include "jobs/page/sheet.h"
#include "jobs/record.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 8, KEPT_BLOCK_BYTES = 16 << 20 };
/* Powers of two. A short job gets fewer buckets, as it has fewer samples. */
enum { FEWEST_COLUMNS = 16, FEWEST_BUCKETS = 1024, MOST_COLUMNS = 1024, MOST_BUCKETS = 4096 };
static const double SHORT_BUCKET_S = 4;

struct part {
    const json_t *host;
    struct life life;
    json_t *view;
    int error;
};

struct run {
    struct part *parts;
    size_t count;
    int64_t origin_ns;
    size_t host_bytes;
    bool has_total;
    atomic_size_t next;
    pthread_mutex_t lock; /* of the total */
    struct sheet total;
};

static size_t columns_within(struct grid grid, size_t rows, size_t bytes)
{
    size_t columns = grid.count < MOST_COLUMNS ? grid.count : MOST_COLUMNS;
    while (columns > FEWEST_COLUMNS && columns * rows > bytes)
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

    json_t *rows = record_new();
    for (size_t number = 0; number < cores->count; number++) {
        struct bucket row[MOST_COLUMNS] = {0};
        size_t count = 0;
        struct piece *pieces = track_pieces(&cores->by_number[number].track, life.span, &count);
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

static void read_part(struct run *run, struct part *part)
{
    struct grid grid = run->total.grid;
    size_t bytes = run->host_bytes;
    double cpus = json_number_value(json_object_get(part->host, "cpus_allocated"));
    size_t columns = columns_within(grid, cpus > 0 ? (size_t)cpus : 1, bytes);
    struct trace trace = {0};
    if (json_is_string(json_object_get(part->host, "archive")) &&
        json_is_string(json_object_get(part->host, "instance")))
        part->error =
            trace_read(&(struct trace_request){part->host, run->origin_ns, part->life,
                                               grid_width_s((struct grid){grid.span, columns * 2})},
                       &trace);

    struct sheet sheet = sheet_of_host(grid, &trace, part->life, run->has_total);
    part->view = record_new();
    record_set_text(part->view, "name", json_string_value(json_object_get(part->host, "host")));
    json_object_set_new(part->view, "cores", encode_cores(&trace.cores, grid, part->life, &bytes));
    trace_free(&trace);

    const struct curve *cpu = sheet_find(&sheet, "cpu");
    if (run->has_total && cpu != NULL && cpus > 0) {
        columns = columns_within(grid, 1, bytes / 10);
        json_object_set_new(part->view, "load",
                            encode_shares(cpu->buckets, grid.count, columns, cpus));
        bytes -= columns < bytes ? columns : bytes;
    }
    json_object_set_new(part->view, "curves", sheet_encode(&sheet, bytes));
    if (run->has_total) {
        pthread_mutex_lock(&run->lock);
        sheet_join(&run->total, &sheet, part->life);
        pthread_mutex_unlock(&run->lock);
    }
    sheet_free(&sheet);
}

static void *read_parts(void *context)
{
    struct run *run = context;
    for (size_t i = 0; (i = atomic_fetch_add(&run->next, 1)) < run->count;)
        read_part(run, &run->parts[i]);
    return NULL;
}

static void read_in_threads(struct run *run)
{
    cpu_set_t allowed;
    size_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                      : MOST_THREADS;
    pthread_t threads[MOST_THREADS - 1];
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
                     pmErrStr_r(part->error, reason, sizeof reason));
    command_message("%s", problem);
    json_array_append_new(problems, json_string(problem));
    free(problem);
}

static json_t *encode_total(struct sheet *total, size_t bytes)
{
    sheet_finish_total(total);
    json_t *host_counts = record_new();
    for (size_t i = 0; i < total->count; i++)
        record_set_integer(host_counts, total->curves[i].key, (int64_t)total->curves[i].host_count);
    return json_pack("{so so}", "curves", sheet_encode(total, bytes), "host_counts", host_counts);
}

static json_t *read_run(struct run *run, struct span span, size_t bytes, json_t *problems)
{
    size_t buckets = FEWEST_BUCKETS;
    while (buckets < MOST_BUCKETS && (double)buckets * SHORT_BUCKET_S < span.until_s - span.from_s)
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
    sheet_free(&run->total);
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

json_t *charts_read(const json_t *hosts, int64_t origin_ns, size_t most_bytes, json_t *problems)
{
    /* Each host needs about the memory that the last one freed, and new pages are dear. */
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
        struct run run = {&parts[first], end - first, origin_ns, .has_total = has_total};
        json_array_append_new(runs, read_run(&run, span, most_bytes / count * run.count, problems));
    }
    free(parts);
    return runs;
}
