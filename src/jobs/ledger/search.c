#include "jobs/ledger/search.h"

#include "common/alloc.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"

#include <errno.h>
#include <sys/param.h>

/* The first and last days that any root has. */
struct day_range {
    int32_t first;
    int32_t last;
};

static struct day_range list_days(const struct search *search)
{
    struct day_range range = {INT32_MAX, -1};
    for (size_t i = 0; i < search->root_count; i++) {
        int32_t *days = NULL;
        int count = ledger_days(search->roots[i].path, &days);
        if (count > 0)
            range = (struct day_range){MIN(range.first, days[0]), MAX(range.last, days[count - 1])};
        if (count < 0 && count != -ENOENT)
            warnings_add(search->warnings, WARNING_UNREADABLE, "cannot read %s: %s",
                         search->roots[i].path, strerror(-count));
        free(days);
    }
    return range;
}

struct job_search {
    const struct search *search;
    const char *id;
    struct ledger_reader *reader;
};

static struct job_search begin_search(const struct search *search, const char *id)
{
    struct record_filter filter = {OF_JOB, id, .keeps_unknown = true};
    return (struct job_search){search, id, ledger_reader_new(filter, search->warnings)};
}

/* Returns whether the day had any. */
static bool read_day(const struct job_search *job, int32_t day, struct run_list *runs)
{
    size_t before = runs->count;
    for (size_t i = 0; i < job->search->root_count; i++) {
        struct ledger_root root = job->search->roots[i];
        struct name_list files = {0};
        if (!day_index_find(root.path, day, job->id, &files))
            ledger_read_day(job->reader, root.path, day, root.ledger, runs);
        for (size_t file = 0; file < files.count; file++)
            ledger_read_file(job->reader, files.names[file], root.ledger, runs);
        name_list_free(&files);
    }
    return runs->count > before;
}

ptrdiff_t search_newest(struct run_list runs, const char *id, struct period period)
{
    ptrdiff_t newest = -1;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        if ((newest < 0 || run_until(run) >= run_until(runs.items[newest])) &&
            run_overlaps(run, period) && run_has_id(run, id))
            newest = (ptrdiff_t)i;
    }
    return newest;
}

/* The caller frees it. */
static struct run *find_newest(const struct search *search, const char *id, struct period period,
                               struct day_range days)
{
    struct job_search job = begin_search(search, id);
    struct run *newest = NULL;
    int32_t first_day = MAX(days.first, ledger_day_of(period.since_ns));
    for (int32_t day = days.last; day >= first_day && newest == NULL; day--) {
        struct run_list runs = {0};
        read_day(&job, day, &runs);
        ptrdiff_t found = search_newest(runs, NULL, period);
        if (found >= 0) {
            newest = runs.items[found];
            runs.items[found] = NULL;
        }
        run_list_free(&runs);
    }
    ledger_reader_free(job.reader);
    return newest;
}

void search_job(const struct search *search, const char *id, struct period period,
                struct run_list *runs)
{
    struct day_range days = list_days(search);
    struct run *newest = find_newest(search, id, period, days);
    if (newest == NULL)
        return;
    /* A node on which no task ran does not know the array's id, so this goes by the job's own. */
    struct job_search job = begin_search(search, run_text(newest, FIELD_JOB));
    struct run_list found = {0};
    run_list_add(&found, newest);

    int32_t newest_day = ledger_day_of(run_until(newest));
    int64_t earliest_ns = job_earliest_end(newest);
    for (int32_t day = newest_day; day >= days.first && (day + 1) * DAY > earliest_ns; day--) {
        if (read_day(&job, day, &found))
            earliest_ns = job_earliest_end(job_runs_with(found, newest).items[0]);
    }
    /* A later attempt is filed under its end, so it is given as long again to run. */
    bool may_have_later = period.until_ns != INT64_MAX || !run_text_is(newest, FIELD_JOB, id);
    int64_t latest_ns = run_until(newest);
    for (int32_t day = newest_day + 1;
         may_have_later && day <= days.last && day * DAY - latest_ns <= 2 * MAX_REQUEUE_NS; day++) {
        if (read_day(&job, day, &found))
            latest_ns = run_list_extent(job_runs_with(found, newest)).until_ns;
    }
    ledger_reader_free(job.reader);
    run_list_move(runs, &found);
}

static void read_steps(const struct search *search, struct ledger_reader *reader,
                       const struct run *run, struct run_list *steps)
{
    /* The agent may have seen a step's directory a moment before its job's, or after. */
    struct period life = {run_start(run) - SECOND, run_until(run) + SECOND};
    struct run_list found = {0};
    /* A job that left its cgroup behind can end a sample before its last step does. */
    for (int32_t day = ledger_day_of(life.since_ns);
         day <= ledger_day_of(life.until_ns + 5 * MINUTE); day++) {
        for (size_t i = 0; i < search->root_count; i++) {
            const char *host = run_text(run, FIELD_HOST);
            char *path = ledger_file(search->roots[i].path, day, host != NULL ? host : "");
            ledger_read_file(reader, path, search->roots[i].ledger, &found);
            free(path);
        }
    }
    for (size_t i = 0; i < found.count; i++) {
        struct run *step = found.items[i];
        if (run_start(step) >= life.since_ns && run_start(step) <= life.until_ns)
            run_list_add(steps, step);
        else
            run_free(step);
    }
    free(found.items);
}

void search_steps(const struct search *search, struct run_list runs, struct run_list *steps)
{
    if (runs.count == 0)
        return;
    struct record_filter filter = {OF_STEP, run_text(runs.items[0], FIELD_JOB)};
    struct ledger_reader *reader = ledger_reader_new(filter, search->warnings);
    for (size_t i = 0; i < runs.count; i++) {
        if (run_start(runs.items[i]) != UNKNOWN)
            read_steps(search, reader, runs.items[i], steps);
    }
    ledger_reader_free(reader);
}
