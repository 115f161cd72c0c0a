#include "jobs/import/day.h"

#include "jobs/import/merge.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/import_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/message.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define LOCK ".import.lock"
#define LOCK_TIMEOUT_NS HOUR
/* slurmctld holds rows back while slurmdbd is away, so a day is asked for again and again. */
#define RECENT_NS (2 * DAY)
#define QUIET_NS DAY
/* A job's last steps reach the database after the job's own end does. */
#define LATE_STEPS_NS HOUR
#define MIN_SLICE_NS MINUTE
#define MAX_REST_NS (10 * SECOND)

/*
 * With 200 ids or more (eq_range_index_dive_limit), MariaDB plans from index statistics. slurmdbd
 * also looks for each id in id_array_job and het_job_id, which are 0 in most rows. Those indexes
 * then seem useless, and the whole job table is read.
 */
enum { JOBS_PER_QUERY = 199 };

struct day_import {
    struct importer *importer;
    int32_t day;
    struct import_state before;
    struct merge jobs;
    struct merge steps;
    struct name_list wanted_ids; /* of the jobs whose steps are to be read */
    struct idset wanted;         /* their records, as ids can wrap and jobs be requeued */
    bool is_wanted;              /* the job whose steps are arriving */
    size_t rows;                 /* in the last answer */
};

static bool is_recent(int32_t day, int64_t now_ns)
{
    return now_ns < (day + 1) * DAY + RECENT_NS;
}

bool import_is_due(const struct importer *importer, int32_t day)
{
    struct import_state state = import_state_read(importer->tree.root, day);
    int64_t now_ns = clock_wall();
    return !state.is_final && (is_recent(day, now_ns) || state.asked_ns < (day + 1) * DAY ||
                               now_ns - state.changed_ns >= QUIET_NS);
}

/* The database is left alone for as long as it took to answer. */
static enum scheduler_status ask_once(struct day_import *import, struct scheduler_query query,
                                      struct text *error)
{
    struct importer *importer = import->importer;
    clock_sleep(importer->rest_until_ns - clock_monotonic());
    int64_t began_ns = clock_monotonic();
    query.cluster = importer->cluster;
    query.timeout_ns = importer->timeout_ns;
    query.context = import;
    text_truncate(error, 0);
    import->rows = 0;
    enum scheduler_status status = importer->scheduler->ask_database(&query, error);
    importer->rest_until_ns = clock_monotonic() + MIN(clock_monotonic() - began_ns, MAX_REST_NS);
    return status;
}

/* When its SQL server fails a query, slurmdbd answers with no rows and no error. */
static enum scheduler_status ask(struct day_import *import, struct scheduler_query query,
                                 struct text *error)
{
    enum scheduler_status status = ask_once(import, query, error);
    if (status == SCHEDULER_ANSWERED && import->rows == 0)
        status = ask_once(import, query, error);
    return status;
}

static void take_job(struct run *run, void *context)
{
    struct day_import *import = context;
    import->rows++;
    if (run->type == RUN_SCHEDULER_JOB && run_has(run, FIELD_END) &&
        ledger_day_of(run_until(run)) == import->day &&
        (merge_add(&import->jobs, run) ||
         run_until(run) >= import->before.asked_ns - LATE_STEPS_NS) &&
        idset_add(&import->wanted, idset_hash(run_text(run, FIELD_RECORD_ID))))
        name_list_add(&import->wanted_ids, run_text(run, FIELD_JOB), SIZE_MAX);
    run_free(run);
}

/* A site can limit the period of a query, with MaxQueryTimeRange. */
static bool read_jobs(struct day_import *import, struct period period, struct text *error)
{
    enum scheduler_status status = ask(
        import, (struct scheduler_query){.period = period, .only_ended = true, .visit = take_job},
        error);
    int64_t half_ns = (period.until_ns - period.since_ns) / 2 / SECOND * SECOND;
    if (status != SCHEDULER_TOO_MUCH || half_ns < MIN_SLICE_NS)
        return status == SCHEDULER_ANSWERED;
    return read_jobs(import, (struct period){period.since_ns, period.since_ns + half_ns}, error) &&
           read_jobs(import, (struct period){period.since_ns + half_ns, period.until_ns}, error);
}

static void take_step(struct run *run, void *context)
{
    struct day_import *import = context;
    import->rows++;
    if (run->type == RUN_SCHEDULER_JOB)
        import->is_wanted = idset_has(&import->wanted, idset_hash(run_text(run, FIELD_RECORD_ID)));
    else if (import->is_wanted && run_has(run, FIELD_END))
        merge_add(&import->steps, run);
    run_free(run);
}

/* By id, since a query by time leaves out the steps that ended before its period. */
static bool read_steps(struct day_import *import, struct name_list ids, struct text *error)
{
    enum scheduler_status status =
        ask(import, (struct scheduler_query){ids, .with_steps = true, .visit = take_step}, error);
    if (status == SCHEDULER_ANSWERED && import->rows == 0) {
        text_append_format(
            error, "the database listed job %s, and then gave nothing for it. Its log may say why",
            ids.names[0]);
        return false;
    }
    if (status != SCHEDULER_TOO_MUCH || ids.count == 1)
        return status == SCHEDULER_ANSWERED;
    size_t half = ids.count / 2;
    return read_steps(import, (struct name_list){ids.names, half}, error) &&
           read_steps(import, (struct name_list){ids.names + half, ids.count - half}, error);
}

static bool read_wanted_steps(struct day_import *import, struct text *error)
{
    struct name_list ids = import->wanted_ids;
    for (size_t first = 0; first < ids.count; first += JOBS_PER_QUERY) {
        size_t count = MIN(ids.count - first, JOBS_PER_QUERY);
        if (!read_steps(import, (struct name_list){ids.names + first, count}, error))
            return false;
    }
    return true;
}

static bool check_written(const struct day_import *import, int status, const char *path)
{
    if (status < 0)
        message_print("cannot write %s/%s: %s", import->importer->tree.root, path,
                      strerror(-status));
    return status >= 0;
}

/* Steps come first, so that a job which is in the ledger has them. */
static bool commit(struct day_import *import)
{
    const struct directory *tree = &import->importer->tree;
    const char *path = import->jobs.path;
    if (!check_written(import, merge_commit(&import->steps), import->steps.path))
        return false;
    if (import->jobs.new_ids.count == 0)
        return check_written(import, import->jobs.status, path);
    /* Before, in case of a crash, and again after, in case a node has made it in between. */
    if (!check_written(import, day_index_drop(tree, path), path) ||
        !check_written(import, merge_commit(&import->jobs), path) ||
        !check_written(import, day_index_drop(tree, path), path))
        return false;
    if ((import->day + 2) * DAY <= clock_wall())
        day_index_make(tree, import->day);
    return true;
}

/* With PrivateData, sacct hides other users' jobs and reports no error. */
static void warn_if_all_hidden(const struct day_import *import, int64_t now_ns)
{
    if (import->jobs.old_lines.count + import->jobs.new_ids.count > 0)
        return;
    struct warnings warnings = {0};
    struct run_list runs = {0};
    struct ledger_reader *reader = ledger_reader_new((struct record_filter){OF_JOB}, &warnings);
    ledger_read_day(reader, import->importer->tree.root, import->day, 0, &runs);
    for (size_t i = 0; i < runs.count; i++) {
        if (!run_text_is(runs.items[i], FIELD_SCHEDULER, import->importer->scheduler->name) ||
            run_until(runs.items[i]) > now_ns - HOUR)
            continue;
        char *day = ledger_day_folder(NULL, import->day);
        message_print(
            "the database shows no job of %s, though the nodes recorded job %s. It may be "
            "late or failing, have purged them, or hide them from this user",
            day, run_text(runs.items[i], FIELD_JOB));
        free(day);
        break;
    }
    run_list_free(&runs);
    ledger_reader_free(reader);
    warnings_free(&warnings);
}

static bool write_state(const struct day_import *import, int64_t asked_ns)
{
    bool has_news = import->before.asked_ns == 0 ||
                    import->jobs.new_ids.count + import->steps.new_ids.count > 0;
    struct import_state state = {asked_ns, has_news ? asked_ns : import->before.changed_ns};
    state.is_final = !is_recent(import->day, asked_ns) && asked_ns - state.changed_ns >= QUIET_NS;
    return check_written(import, import_state_write(&import->importer->tree, import->day, state),
                         import->jobs.path);
}

/*
 * A query ends with the last whole second. So no job in it can have been named after someone saw
 * the query's delimiter.
 */
static int64_t await_whole_second(int32_t day)
{
    if (ledger_day_of(clock_wall()) == day)
        clock_sleep(SECOND - clock_wall() % SECOND);
    return clock_wall() / SECOND * SECOND;
}

static bool import_locked(struct day_import *import)
{
    int64_t now_ns = await_whole_second(import->day);
    struct period period = {import->day * DAY, MIN((import->day + 1) * DAY, now_ns)};
    struct text error = {0};
    bool was_read = read_jobs(import, period, &error) && read_wanted_steps(import, &error);
    if (!was_read)
        message_print("%s", text_string(&error));
    text_free(&error);
    if (!was_read || !commit(import))
        return false;
    warn_if_all_hidden(import, now_ns);
    import->importer->jobs += import->jobs.new_ids.count;
    import->importer->steps += import->steps.new_ids.count;
    return write_state(import, now_ns);
}

bool import_day(struct importer *importer, int32_t day)
{
    int lock = directory_lock(&importer->tree, LOCK, LOCK_TIMEOUT_NS);
    if (lock < 0) {
        message_print("cannot lock %s/" LOCK ": %s", importer->tree.root,
                      lock == -EWOULDBLOCK ? "another import has held it for an hour"
                                           : strerror(-lock));
        return false;
    }
    struct day_import import = {importer, day, import_state_read(importer->tree.root, day)};
    merge_begin(&import.jobs, &importer->tree, day, SCHEDULER_JOBS_FILE);
    merge_begin(&import.steps, &importer->tree, day, SCHEDULER_STEPS_FILE);
    bool succeeded = import_locked(&import);
    merge_free(&import.steps);
    merge_free(&import.jobs);
    name_list_free(&import.wanted_ids);
    idset_free(&import.wanted);
    close(lock);
    return succeeded;
}
