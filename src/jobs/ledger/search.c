#include "jobs/ledger/search.h"

#include "common/alloc.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/model/hash.h"
#include "jobs/model/member_id.h"

#include <errno.h>
#include <sys/param.h>

/* A job's records end within this of each other, and so may be filed under two days. */
#define MAX_END_SPREAD_NS (10 * MINUTE)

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

static struct job_search begin_search(const struct search *search, struct record_filter filter)
{
    return (struct job_search){search, filter.id, ledger_reader_new(filter, search->warnings)};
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
            ledger_read_indexed(job->reader, files.names[file], root.ledger, runs);
        name_list_free(&files);
    }
    return runs->count > before;
}

ptrdiff_t search_newest(struct run_list runs, struct period period)
{
    ptrdiff_t newest = -1;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        if ((newest < 0 || run_until(run) >= run_until(runs.items[newest])) &&
            run_overlaps(run, period))
            newest = (ptrdiff_t)i;
    }
    return newest;
}

/* The caller frees it. */
static struct run *find_newest(const struct search *search, const char *id, struct period period,
                               struct day_range days)
{
    struct job_search job =
        begin_search(search, (struct record_filter){OF_ANY_JOB, id, search->by_own_id});
    struct run *newest = NULL;
    int32_t first_day = MAX(days.first, ledger_day_of(period.since_ns));
    for (int32_t day = days.last; day >= first_day && newest == NULL; day--) {
        struct run_list runs = {0};
        read_day(&job, day, &runs);
        ptrdiff_t found = search_newest(runs, period);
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
    struct job_search job =
        begin_search(search, (struct record_filter){OF_ANY_JOB, run_text(newest, FIELD_JOB),
                                                    .by_own_id = true, .keeps_unknown = true});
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

void search_members(const struct search *search, const char *id, struct period period,
                    struct run_list *runs)
{
    struct day_range days = list_days(search);
    struct run *newest = find_newest(search, id, period, days);
    if (newest == NULL)
        return;
    struct job_search members = begin_search(search, (struct record_filter){OF_ANY_JOB, id});
    const int32_t max_gap = (int32_t)(MAX_REQUEUE_NS / DAY);
    int32_t newest_day = ledger_day_of(run_until(newest));
    for (int32_t day = newest_day, seen = day; day >= days.first && seen - day <= max_gap; day--)
        seen = read_day(&members, day, runs) ? day : seen;
    for (int32_t day = newest_day + 1, seen = newest_day;
         period.until_ns != INT64_MAX && day <= days.last && day - seen <= max_gap; day++)
        seen = read_day(&members, day, runs) ? day : seen;
    ledger_reader_free(members.reader);
    run_free(newest);
}

static int compare_days(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static void read_day_of_ids(const struct search *search, struct ledger_reader *reader, int32_t day,
                            const char *whole, const struct hash_table *ids, struct run_list *runs)
{
    struct run_list all = {0};
    for (size_t i = 0; i < search->root_count; i++)
        ledger_read_day(reader, search->roots[i].path, day, search->roots[i].ledger, &all);
    for (size_t i = 0; i < all.count; i++) {
        if (!run_is_member_of(all.items[i], whole) &&
            hash_has_name(ids, run_text(all.items[i], FIELD_JOB)))
            run_list_add(runs, all.items[i]);
        else
            run_free(all.items[i]);
    }
    free(all.items);
}

void search_rest_of_members(const struct search *search, const char *whole, struct run_list *runs)
{
    struct hash_table ids = {0};
    struct name_list owner = {0};
    size_t count = 0;
    int32_t *days = alloc_zeroed(2 * runs->count + 1, sizeof *days);
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = runs->items[i];
        if (!run_is_member_of(run, whole))
            continue;
        hash_intern(&ids, run_text(run, FIELD_JOB));
        days[count++] = ledger_day_of(MAX(run_until(run) - MAX_END_SPREAD_NS, 0));
        days[count++] = ledger_day_of(run_until(run) + MAX_END_SPREAD_NS);
        if (owner.count == 0 && run_has(run, FIELD_USER))
            name_list_add(&owner, run_text(run, FIELD_USER), SIZE_MAX);
    }
    qsort(days, count, sizeof *days, compare_days);
    /* Other jobs' damaged lines are no concern of these. */
    struct warnings warnings = {0};
    struct ledger_reader *reader = ledger_reader_new(
        (struct record_filter){OF_ANY_JOB | OF_STEP, .users = owner.count > 0 ? &owner : NULL},
        &warnings);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || days[i] != days[i - 1])
            read_day_of_ids(search, reader, days[i], whole, &ids, runs);
    }
    ledger_reader_free(reader);
    warnings_free(&warnings);
    name_list_free(&owner);
    hash_free_with_items(&ids);
    free(days);
}

static void read_scheduler_steps(const struct search *search, struct ledger_reader *reader,
                                 const struct run *run, struct run_list *steps)
{
    for (size_t i = 0; i < search->root_count; i++) {
        char *path = ledger_day_path(search->roots[i].path, ledger_day_of(run_until(run)),
                                     SCHEDULER_STEPS_FILE);
        ledger_read_file(reader, path, search->roots[i].ledger, steps);
        free(path);
    }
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
    struct record_filter filter = {OF_ANY_STEP, run_text(runs.items[0], FIELD_JOB)};
    struct ledger_reader *reader = ledger_reader_new(filter, search->warnings);
    for (size_t i = 0; i < runs.count; i++) {
        if (run_is_schedulers(runs.items[i]))
            read_scheduler_steps(search, reader, runs.items[i], steps);
        else if (run_start(runs.items[i]) != UNKNOWN)
            read_steps(search, reader, runs.items[i], steps);
    }
    ledger_reader_free(reader);
}
