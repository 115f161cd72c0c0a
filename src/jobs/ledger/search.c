#include "jobs/ledger/search.h"

#include "common/alloc.h"
#include "jobs/cli/command.h"
#include "jobs/ledger/kin.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/sieve.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

struct trees {
    struct directory *shelves;
    size_t count;
    int32_t first_day;
    int32_t last_day;
};

static struct trees open_trees(const char *const *roots)
{
    struct trees trees = {.first_day = INT32_MAX, .last_day = -1};
    for (; *roots != NULL; roots++) {
        int32_t *days = NULL;
        trees.shelves = alloc_resized(trees.shelves, trees.count + 1, sizeof *trees.shelves);
        int status = ledger_days(*roots, &days);
        if (status > 0) {
            trees.first_day = MIN(trees.first_day, days[0]);
            trees.last_day = MAX(trees.last_day, days[status - 1]);
            status =
                directory_open(&trees.shelves[trees.count], *roots, &(struct record_config){0});
            trees.count += status == 0;
        }
        if (status < 0 && status != -ENOENT)
            command_message("cannot read %s: %s", *roots, strerror(-status));
        free(days);
    }
    return trees;
}

static void close_trees(struct trees *trees)
{
    for (size_t i = 0; i < trees->count; i++)
        directory_close(&trees->shelves[i]);
    free(trees->shelves);
}

static int64_t start_of(const json_t *record)
{
    return ledger_record_time(record, "start");
}

static int64_t end_of(const json_t *record)
{
    return ledger_record_time(record, "end");
}

static const char *text_of(const json_t *record, const char *field)
{
    const char *text = json_string_value(json_object_get(record, field));
    return text != NULL ? text : "";
}

static bool is_of_type(const json_t *record, const char *type)
{
    return strcmp(text_of(record, "type"), type) == 0;
}

/* Appends the job's own records, and none of its steps'. */
static void read_day(const struct trees *trees, int32_t day, const char *id, json_t *runs)
{
    size_t first = json_array_size(runs);
    for (size_t i = 0; i < trees->count; i++)
        sieve_jobs(&trees->shelves[i], day, id, runs);
    for (size_t i = json_array_size(runs); i-- > first;) {
        if (!is_of_type(json_array_get(runs, i), "job"))
            json_array_remove(runs, i);
    }
}

/* The job record that ended last, of those in the period. */
static json_t *find_newest(const struct trees *trees, const struct search *search)
{
    json_t *newest = NULL;
    int32_t first_day = MAX(trees->first_day, ledger_day_of(search->since_ns));
    for (int32_t day = trees->last_day; day >= first_day && newest == NULL; day--) {
        json_t *records = alloc_checked(json_array());
        read_day(trees, day, search->id, records);
        for (size_t i = 0; i < json_array_size(records); i++) {
            json_t *record = json_array_get(records, i);
            if (end_of(record) >= search->since_ns && start_of(record) < search->until_ns &&
                (newest == NULL || end_of(record) > end_of(newest)))
                newest = record;
        }
        json_incref(newest);
        json_decref(records);
    }
    return newest;
}

static void gather_runs(const struct trees *trees, struct kin *kin, bool may_have_later)
{
    const char *id = text_of(kin->identity, "job");
    json_t *strangers = alloc_checked(json_array());
    int32_t newest_day = ledger_day_of(end_of(kin->latest));
    for (int32_t day = newest_day; day >= trees->first_day; day--) {
        /* Ask as for a first attempt, which can lie furthest back. */
        int64_t gap_ns = start_of(kin->earliest) - (day + 1) * DAY;
        if (!ledger_same_job(gap_ns, 1,
                             json_integer_value(json_object_get(kin->earliest, "attempt"))))
            break;
        read_day(trees, day, id, strangers);
        kin_adopt(kin, strangers);
    }
    /* A later attempt is filed under its end, so it is given as long again to run. */
    for (int32_t day = newest_day + 1; may_have_later && day <= trees->last_day &&
                                       day * DAY - end_of(kin->latest) <= 2 * LONGEST_REQUEUE_NS;
         day++) {
        read_day(trees, day, id, strangers);
        kin_adopt(kin, strangers);
    }
    json_decref(strangers);
}

static bool is_better_copy(const json_t *record, const json_t *held)
{
    bool is_cut_short = json_is_false(json_object_get(record, "complete"));
    if (is_cut_short != json_is_false(json_object_get(held, "complete")))
        return !is_cut_short;
    return end_of(record) >= end_of(held);
}

static void add_once(json_t *found, json_t *record)
{
    const char *step = json_string_value(json_object_get(record, "step"));
    char *key =
        ledger_record_id(text_of(record, "host"), text_of(record, "job"), step, start_of(record));
    const char *id = json_string_value(json_object_get(record, "record_id"));
    const json_t *held = json_object_get(found, id != NULL ? id : key);
    if (held == NULL || is_better_copy(record, held))
        json_object_set(found, id != NULL ? id : key, record);
    free(key);
}

static void add_steps(const struct trees *trees, const json_t *run, json_t *found)
{
    /* The agent may have seen a step's directory a moment before its job's, or after. */
    int64_t from_ns = start_of(run) - SECOND;
    int64_t until_ns = end_of(run) + SECOND;
    json_t *records = alloc_checked(json_array());
    /* A job that left its cgroup behind can end a sample before its last step does. */
    for (int32_t day = ledger_day_of(from_ns); day <= ledger_day_of(until_ns + 5 * MINUTE); day++) {
        char *day_file = ledger_file(NULL, day, text_of(run, "host"));
        for (size_t i = 0; i < trees->count; i++)
            sieve_steps(&trees->shelves[i], day_file, text_of(run, "job"), records);
        free(day_file);
    }
    struct kin kin = kin_of(run);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *step = json_array_get(records, i);
        if (is_of_type(step, "step") && kin_has_identity(&kin, step) && start_of(step) >= from_ns &&
            start_of(step) <= until_ns)
            add_once(found, step);
    }
    kin_free(&kin);
    json_decref(records);
}

struct placed {
    int64_t start_ns;
    size_t position;
    json_t *record;
};

static int compare_places(const void *left, const void *right)
{
    const struct placed *one = left;
    const struct placed *other = right;
    if (one->start_ns != other->start_ns)
        return one->start_ns < other->start_ns ? -1 : 1;
    return one->position < other->position ? -1 : 1;
}

static void append_in_order(json_t *records, json_t *found)
{
    struct placed *places = alloc_zeroed(json_object_size(found), sizeof *places);
    size_t count = 0;
    for (void *at = json_object_iter(found); at != NULL; at = json_object_iter_next(found, at)) {
        json_t *record = json_object_iter_value(at);
        places[count] = (struct placed){start_of(record), count, record};
        count++;
    }
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i < count; i++)
        json_array_append(records, places[i].record);
    free(places);
}

json_t *search_job(const struct search *search)
{
    json_t *records = alloc_checked(json_array());
    struct trees trees = open_trees(search->roots);
    json_t *newest = find_newest(&trees, search);
    if (newest != NULL) {
        struct kin kin = kin_of(newest);
        json_array_append(kin.runs, newest);
        gather_runs(&trees, &kin,
                    search->until_ns != INT64_MAX ||
                        !sieve_is_named(text_of(newest, "job"), search->id));
        json_t *found = alloc_checked(json_object());
        for (size_t i = 0; i < json_array_size(kin.runs); i++) {
            size_t before = json_object_size(found);
            add_once(found, json_array_get(kin.runs, i));
            if (json_object_size(found) > before)
                add_steps(&trees, json_array_get(kin.runs, i), found);
        }
        append_in_order(records, found);
        json_decref(found);
        kin_free(&kin);
        json_decref(newest);
    }
    close_trees(&trees);
    return records;
}

json_t *search_steps(const char *const *roots, const json_t *runs)
{
    struct trees trees = open_trees(roots);
    json_t *found = alloc_checked(json_object());
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_steps(&trees, json_array_get(runs, i), found);
    json_t *records = alloc_checked(json_array());
    append_in_order(records, found);
    json_decref(found);
    close_trees(&trees);
    return records;
}
