#include "jobs/ledger/scan.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/ledger/scan_plan.h"
#include "jobs/model/job_stream.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

/* With more, the one thread that joins and adds up cannot keep pace. */
enum { MAX_THREADS = 8, SPARE_DAYS = 2 };

static int newest_first(const void *left, const void *right)
{
    return *(const int32_t *)right - *(const int32_t *)left;
}

/*
 * A job is filed under its end, so any later day can hold a part of the period. Earlier days say
 * which jobs had started before, and which nodes there are.
 */
bool ledger_scan_list_days(struct ledger_scan *scan)
{
    int32_t first_day = ledger_day_of(scan->period.since_ns - MAX_REQUEUE_NS) - 1;
    size_t capacity = 0;
    size_t total = 0;
    for (size_t i = 0; i < scan->ledgers->count; i++) {
        const char *ledger = scan->ledgers->names[i];
        int32_t *days = NULL;
        int count = ledger_days_or_message(ledger, &days);
        if (count < 0) {
            free(scan->days);
            return false;
        }
        /* An empty mount point, or a stale copy, has no node that could be found silent. */
        if (count == 0 || days[count - 1] < first_day + 2)
            warnings_add(scan->warnings, WARNING_UNDELIVERED, "%s has no folder YYYY/MM/DD%s",
                         ledger, count > 0 ? " near this period, or after it" : "");
        scan->days = alloc_room(scan->days, &capacity, total + (size_t)count, sizeof *days);
        for (int day = 0; day < count; day++)
            scan->days[total++] = days[day];
        free(days);
    }
    if (total > 0)
        qsort(scan->days, total, sizeof *scan->days, newest_first);
    for (size_t i = 0; i < total && scan->days[i] >= first_day; i++) {
        if (i == 0 || scan->days[i] != scan->days[scan->day_count - 1])
            scan->days[scan->day_count++] = scan->days[i];
    }
    return true;
}

struct day_records {
    struct run_list runs;
    struct warnings warnings;
    bool is_ready;
};

/* Threads that read days ahead, and hand them over in order. */
struct read_ahead {
    const struct ledger_scan *scan;
    struct scan_plan *plan;
    size_t planned;
    size_t begun;
    size_t handed_over;
    struct day_records slots[MAX_THREADS + SPARE_DAYS];
    size_t slot_count;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* Called with the lock, which it releases while it reads. */
static void read_next_day(struct read_ahead *ahead)
{
    const struct ledger_scan *scan = ahead->scan;
    size_t position = ahead->begun++;
    pthread_mutex_unlock(&ahead->lock);
    struct day_records day = {.is_ready = true};
    /* Most lines are steps, whose figures their job's record includes. */
    struct ledger_reader *reader = ledger_reader_new(
        (struct record_filter){OF_ANY_JOB | OF_MARK, .users = scan->users}, &day.warnings);
    scan_plan_read(ahead->plan, position, reader, &day.runs);
    ledger_reader_free(reader);
    pthread_mutex_lock(&ahead->lock);
    ahead->slots[position % ahead->slot_count] = day;
    pthread_cond_broadcast(&ahead->changed);
}

static void *read_days(void *argument)
{
    struct read_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    while (ahead->begun < ahead->scan->day_count) {
        if (ahead->begun < MIN(ahead->planned, ahead->handed_over + ahead->slot_count))
            read_next_day(ahead);
        else
            pthread_cond_wait(&ahead->changed, &ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

static void start_threads(struct read_ahead *ahead)
{
    cpu_set_t cpus;
    int cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : MAX_THREADS;
    /* At least two, so that one can wait for the file server while the other works. */
    size_t wanted = (size_t)MIN(MAX(cpu_count, 2), MAX_THREADS);
    ahead->slot_count = wanted + SPARE_DAYS;
    /* jansson asks for this before threads use it. */
    json_object_seed(0);
    while (ahead->thread_count < wanted &&
           pthread_create(&ahead->threads[ahead->thread_count], NULL, read_days, ahead) == 0)
        ahead->thread_count++;
}

static struct day_records next_day(struct read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->lock);
    if (ahead->handed_over == ahead->planned) {
        ahead->planned = scan_plan_extend(ahead->plan);
        pthread_cond_broadcast(&ahead->changed);
    }
    /* Login nodes limit each user's threads. */
    if (ahead->thread_count == 0)
        read_next_day(ahead);
    struct day_records *slot = &ahead->slots[ahead->handed_over % ahead->slot_count];
    while (!slot->is_ready)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    struct day_records day = *slot;
    slot->is_ready = false;
    ahead->handed_over++;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return day;
}

struct progress {
    int64_t due_ns;
    int width;
};

static void show_progress(struct progress *progress, size_t days_read, size_t day_count)
{
    int64_t now_ns = clock_monotonic();
    /* Not from the background, either, where it would write over the prompt. */
    if (now_ns < progress->due_ns || !isatty(STDERR_FILENO) ||
        (tcgetpgrp(STDERR_FILENO) > 0 && tcgetpgrp(STDERR_FILENO) != getpgrp()))
        return;
    progress->due_ns = now_ns + 100 * MILLISECOND;
    progress->width = fprintf(stderr, "\rReading the ledger: %zu of %zu days (%zu%%)", days_read,
                              day_count, 100 * days_read / day_count);
    /* libpcp makes it line-buffered. */
    fflush(stderr);
}

static void take_day(struct read_ahead *ahead, int32_t day, struct job_stream *stream)
{
    const struct ledger_scan *scan = ahead->scan;
    struct day_records records = next_day(ahead);
    for (size_t i = 0; i < records.runs.count; i++) {
        struct run *run = records.runs.items[i];
        if (i + 6 < records.runs.count) {
            run_prefetch(records.runs.items[i + 6]);
            job_stream_prefetch(stream, records.runs.items[i + 3]);
        }
        scan_plan_note(ahead->plan, run, day);
        if (scan->visit_record != NULL)
            scan->visit_record(run, day, scan->context);
        if (run->type != RUN_MARK)
            job_stream_add(stream, run);
        else
            run_free(run);
    }
    free(records.runs.items);
    job_stream_advance(stream, day * DAY);
    if (day >= ledger_day_of(scan->period.since_ns))
        warnings_add_all(scan->warnings, &records.warnings);
    warnings_free(&records.warnings);
}

void ledger_scan_run(struct ledger_scan *scan)
{
    struct read_ahead ahead = {scan, scan_plan_new(scan), .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    struct job_stream stream = {scan->visit_job, scan->context};
    struct progress progress = {0};
    start_threads(&ahead);
    for (size_t i = 0; i < scan->more.count; i++) {
        scan_plan_note(ahead.plan, scan->more.items[i], INT32_MAX);
        job_stream_add(&stream, scan->more.items[i]);
    }
    free(scan->more.items);
    for (size_t i = 0; i < scan->day_count; i++) {
        show_progress(&progress, i, scan->day_count);
        take_day(&ahead, scan->days[i], &stream);
    }
    for (size_t i = 0; i < ahead.thread_count; i++)
        pthread_join(ahead.threads[i], NULL);
    scan_plan_free(ahead.plan);
    job_stream_finish(&stream);
    if (progress.width > 0)
        fprintf(stderr, "\r%*s\r", progress.width - 1, "");
    fflush(stderr);
    free(scan->days);
}
