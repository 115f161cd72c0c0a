#include "jobs/ledger/scan_plan.h"

#include "common/alloc.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/hash.h"

#include <sys/param.h>
#include <unistd.h>

/* What to read of one day of one ledger. All zeros is the whole day. */
struct choice {
    bool is_partial;
    struct name_list paths;
};

struct scan_plan {
    const struct ledger_scan *scan;
    struct choice *choices;
    size_t planned;
    int32_t first_day; /* of the period, as is the next */
    int32_t last_day;
    int32_t today;
    /* Positions: these days follow the period, and they and its last month all have an index. */
    size_t later_first;
    size_t later_end;

    struct idset jobs;       /* the ids, as in an index, of those that may have run in the period */
    int64_t earliest_end_ns; /* that any record of those can have */
    /* Nodes, of which a file has been read or chosen that has: */
    struct idset with_midnight;
    struct idset heard_before; /* any record, on the period's first day or earlier */
    struct idset heard_after;  /* any record, after the period */
    struct idset heard_at_end; /* any record, on its last day or later, going forwards */
    struct idset next_files;   /* by node and day: those that made up the last */
};

/* The day and ledger whose files are being looked at. */
struct visit {
    struct scan_plan *plan;
    int32_t day;
    uint32_t ledger;
    struct choice *choice;
    bool lacks_ids;
};

static uint64_t node_key(uint32_t ledger, const char *file_name)
{
    char *name = plain_name(file_name);
    uint64_t key = hash_number(idset_hash(name), ledger);
    free(name);
    return key != 0 ? key : 1;
}

static uint64_t file_key(uint64_t node, int32_t day)
{
    return hash_number(node, (uint64_t)day) | 1;
}

/* Only a scan that looks at each record and mark asks after the nodes. */
static bool follows_node(const struct visit *visit, const struct indexed_file *file)
{
    return visit->plan->scan->visit_record != NULL &&
           plain_name_ends_with(file->name, LEDGER_SUFFIX);
}

static bool has_job(const struct scan_plan *plan, const struct indexed_file *file)
{
    for (size_t i = 0; i < file->id_count; i++) {
        if (idset_has(&plan->jobs, file->ids[i]))
            return true;
    }
    return !file->has_ids;
}

static void choose(const struct visit *visit, const struct indexed_file *file)
{
    char *path =
        ledger_day_path(visit->plan->scan->ledgers->names[visit->ledger], visit->day, file->name);
    name_list_add(&visit->choice->paths, path, SIZE_MAX);
    free(path);
}

/* False if the ledger has the day, but no index of it. */
static bool visit_index(struct visit *visit, indexed_file_visitor visitor)
{
    const char *root = visit->plan->scan->ledgers->names[visit->ledger];
    if (day_index_visit(root, visit->day, visitor, visit))
        return true;
    char *folder = ledger_day_folder(root, visit->day);
    bool is_absent = access(folder, F_OK) != 0 && errno == ENOENT;
    char *packed = is_absent ? ledger_packed_day(root, visit->day) : NULL;
    is_absent = is_absent && packed == NULL;
    free(packed);
    free(folder);
    return is_absent;
}

static struct visit visit_of(struct scan_plan *plan, size_t position, uint32_t ledger)
{
    return (struct visit){plan, plan->scan->days[position], ledger,
                          &plan->choices[position * plan->scan->ledgers->count + ledger]};
}

/* Days after the period */

/* Days are read newest first, so the period's jobs must be learnt from the indexes beforehand. */
static void look_ahead(void *context, const struct indexed_file *file)
{
    struct visit *visit = context;
    struct scan_plan *plan = visit->plan;
    visit->lacks_ids = visit->lacks_ids || !file->has_ids;
    if (visit->day <= plan->last_day || file->earliest_ns < plan->scan->period.until_ns) {
        for (size_t i = 0; i < file->id_count; i++)
            idset_add(&plan->jobs, file->ids[i]);
    }
    /* If a node has no file for the period's last day, its next says how long it was silent. */
    uint64_t node = node_key(visit->ledger, file->name);
    if (visit->day >= plan->last_day && file->has_node && idset_add(&plan->heard_at_end, node))
        idset_add(&plan->next_files, file_key(node, visit->day));
}

/* An index of version 0.1.0 does not have the scheduler's ids, and every later day is then read. */
static void find_later_days(struct scan_plan *plan)
{
    const struct ledger_scan *scan = plan->scan;
    while (plan->later_end < scan->day_count && scan->days[plan->later_end] > plan->last_day)
        plan->later_end++;
    int32_t first = MAX(plan->first_day, plan->last_day - (int32_t)(MAX_REQUEUE_NS / DAY) - 1);
    size_t position = plan->later_end > 0 ? scan->day_count : 0;
    while (position > 0 && scan->days[position - 1] < first)
        position--;
    for (bool has_index = true; position > 0 && has_index; position -= has_index) {
        for (uint32_t ledger = 0; ledger < scan->ledgers->count && has_index; ledger++) {
            struct visit visit = visit_of(plan, position - 1, ledger);
            has_index = visit_index(&visit, look_ahead) && !visit.lacks_ids;
        }
    }
    plan->later_first = MIN(position, plan->later_end);
}

/* Notes what the file says of its node, so that no further file is read for the same. */
static void choose_outside_period(const struct visit *visit, const struct indexed_file *file,
                                  struct idset *heard)
{
    uint64_t node = node_key(visit->ledger, file->name);
    choose(visit, file);
    if (file->has_midnight)
        idset_add(&visit->plan->with_midnight, node);
    if (file->has_node)
        idset_add(heard, node);
}

static void choose_later(void *context, const struct indexed_file *file)
{
    const struct visit *visit = context;
    struct scan_plan *plan = visit->plan;
    uint64_t node = node_key(visit->ledger, file->name);
    bool tells_of_node = follows_node(visit, file) &&
                         (idset_has(&plan->next_files, file_key(node, visit->day)) ||
                          (!idset_has(&plan->with_midnight, node) &&
                           (file->has_midnight || !idset_has(&plan->heard_after, node))));
    if (!tells_of_node && file->has_facts && !file->is_unusual &&
        file->earliest_ns >= plan->scan->period.until_ns && !has_job(plan, file))
        return;
    choose_outside_period(visit, file, &plan->heard_after);
}

static void plan_later_day(struct scan_plan *plan, size_t position)
{
    for (uint32_t ledger = 0; ledger < plan->scan->ledgers->count; ledger++) {
        struct visit visit = visit_of(plan, position, ledger);
        visit.choice->is_partial = visit_index(&visit, choose_later);
    }
}

/* Days before the period */

static void choose_earlier(void *context, const struct indexed_file *file)
{
    const struct visit *visit = context;
    struct scan_plan *plan = visit->plan;
    uint64_t node = node_key(visit->ledger, file->name);
    bool tells_of_node =
        follows_node(visit, file) &&
        (!idset_has(&plan->heard_before, node) ||
         (!idset_has(&plan->with_midnight, node) && (file->has_midnight || !file->has_facts)));
    if (!tells_of_node && !has_job(plan, file))
        return;
    choose_outside_period(visit, file, &plan->heard_before);
}

/* For a day that has no index, and is too early to have a job of the period. */
static void choose_by_name(struct visit *visit)
{
    struct warnings warnings = {0};
    struct name_list paths = {0};
    if (visit->plan->scan->visit_record != NULL)
        ledger_list_day(&warnings, visit->plan->scan->ledgers->names[visit->ledger], visit->day,
                        &paths);
    for (size_t i = 0; i < paths.count; i++)
        choose_earlier(visit,
                       &(struct indexed_file){strrchr(paths.names[i], '/') + 1, .has_ids = true});
    name_list_free(&paths);
    warnings_free(&warnings);
}

/* Whether the choice could depend on what the days that are planned but unread hold. */
static bool must_wait(const struct scan_plan *plan, size_t position)
{
    int32_t day = plan->scan->days[position];
    bool is_too_early = (day + 1) * DAY <= plan->earliest_end_ns;
    for (size_t i = 0; i < plan->scan->ledgers->count && is_too_early; i++) {
        if (!day_index_exists(plan->scan->ledgers->names[i], day))
            return true;
    }
    return false;
}

static void plan_earlier_day(struct scan_plan *plan, size_t position, bool has_noted_all)
{
    for (uint32_t ledger = 0; ledger < plan->scan->ledgers->count; ledger++) {
        struct visit visit = visit_of(plan, position, ledger);
        visit.choice->is_partial = visit_index(&visit, choose_earlier);
        if (!visit.choice->is_partial && has_noted_all &&
            (visit.day + 1) * DAY <= plan->earliest_end_ns) {
            visit.choice->is_partial = true;
            choose_by_name(&visit);
        }
    }
}

struct scan_plan *scan_plan_new(const struct ledger_scan *scan)
{
    struct scan_plan *plan = alloc_zeroed(1, sizeof *plan);
    *plan = (struct scan_plan){
        scan,
        alloc_zeroed(scan->day_count * scan->ledgers->count + 1, sizeof *plan->choices),
        .first_day = ledger_day_of(scan->period.since_ns),
        .last_day = ledger_day_of(MAX(scan->period.until_ns - 1, scan->period.since_ns)),
        .today = ledger_day_of(clock_wall()),
        .earliest_end_ns = INT64_MAX};
    find_later_days(plan);
    return plan;
}

void scan_plan_free(struct scan_plan *plan)
{
    struct idset *const sets[] = {&plan->jobs,        &plan->with_midnight, &plan->heard_before,
                                  &plan->heard_after, &plan->heard_at_end,  &plan->next_files};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        idset_free(sets[i]);
    free(plan->choices);
    free(plan);
}

size_t scan_plan_extend(struct scan_plan *plan)
{
    const struct ledger_scan *scan = plan->scan;
    size_t first = plan->planned;
    if (first < plan->later_first && plan->later_first < plan->later_end)
        return plan->planned = plan->later_first;
    for (; plan->planned < scan->day_count; plan->planned++) {
        size_t position = plan->planned;
        if (scan->days[position] < plan->first_day) {
            if (position > first &&
                (scan->days[position - 1] >= plan->first_day || must_wait(plan, position)))
                break;
            plan_earlier_day(plan, position, position == first);
        } else if (position >= plan->later_first && position < plan->later_end) {
            plan_later_day(plan, position);
        }
    }
    return plan->planned;
}

static void note_node(struct scan_plan *plan, const struct run *run, int32_t day)
{
    bool is_midnight = ledger_is_midnight(run);
    if (!is_midnight && day > plan->first_day)
        return;
    char *path = ledger_file(NULL, 0, run_text(run, FIELD_HOST));
    uint64_t node = node_key(run->ledger, strrchr(path, '/') + 1);
    free(path);
    if (is_midnight)
        idset_add(&plan->with_midnight, node);
    if (day <= plan->first_day)
        idset_add(&plan->heard_before, node);
}

static void note_job(struct scan_plan *plan, const struct run *run, int32_t day)
{
    int64_t earliest_ns = job_earliest_end(run);
    /* A year has millions of ids, and most can have no record on a day that is yet to be planned.
     */
    if (earliest_ns >= plan->first_day * DAY && plan->planned >= plan->later_end)
        return;
    char *id = ledger_name(run_text(run, FIELD_JOB));
    if (day >= plan->first_day && ledger_first_time(run) < plan->scan->period.until_ns)
        idset_add(&plan->jobs, idset_hash(id));
    if (idset_has(&plan->jobs, idset_hash(id)))
        plan->earliest_end_ns = MIN(plan->earliest_end_ns, earliest_ns);
    free(id);
}

void scan_plan_note(struct scan_plan *plan, const struct run *run, int32_t day)
{
    if (plan->planned == plan->scan->day_count)
        return;
    /* A record from the future is not believed. */
    if (ledger_shows_node(run, day) && day <= plan->today)
        note_node(plan, run, day);
    if (run->type != RUN_MARK)
        note_job(plan, run, day);
}

void scan_plan_read(struct scan_plan *plan, size_t position, struct ledger_reader *reader,
                    struct run_list *runs)
{
    for (uint32_t ledger = 0; ledger < plan->scan->ledgers->count; ledger++) {
        struct visit visit = visit_of(plan, position, ledger);
        if (!visit.choice->is_partial)
            ledger_read_day(reader, plan->scan->ledgers->names[ledger], visit.day, ledger, runs);
        for (size_t i = 0; i < visit.choice->paths.count; i++)
            ledger_read_indexed(reader, visit.choice->paths.names[i], ledger, runs);
        name_list_free(&visit.choice->paths);
    }
}
