#include "jobs/record/replay.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/sweep.h"
#include "jobs/message.h"
#include "jobs/record/job_archive.h"

/* pmlogger may split the metrics that are due together over several records. */
#define TOGETHER_NS (250 * MILLISECOND)
#define MAX_SAMPLE_NS (5 * MINUTE)
#define DEFAULT_LINGER_NS (150 * SECOND)

struct reader {
    struct recorder *recorder;
    struct archive_reader *archive;
    struct catalog catalog;
    const struct metric *starts;
    pmResult **results;
    size_t count;
    size_t capacity;
    size_t jobs_at_sweep;
};

/* A sweep can make room only from the archives of jobs that have their records. */
static void make_room(struct reader *reader)
{
    const struct recorder *recorder = reader->recorder;
    if (recorder->jobs_recorded == reader->jobs_at_sweep || !directory_is_low(recorder->directory))
        return;
    reader->jobs_at_sweep = recorder->jobs_recorded;
    sweep_run(recorder->config);
}

static void hand_over(struct reader *reader)
{
    if (reader->count == 0)
        return;
    make_room(reader);
    recorder_take(reader->recorder,
                  &(struct sample){&reader->catalog, reader->results, reader->count});
    while (reader->count > 0)
        pmFreeResult(reader->results[--reader->count]);
}

/* The values of a metric, or null. */
static const pmValueSet *find_set(const pmResult *result, const struct metric *metric)
{
    pmValueSet *const *sets = result->vset;
    for (int i = 0; i < result->numpmid; i++) {
        if (sets[i]->pmid == metric->description.pmid)
            return sets[i];
    }
    return NULL;
}

static bool is_wanted(const struct catalog *catalog, const pmResult *result)
{
    pmValueSet *const *sets = result->vset;
    for (int i = 0; i < result->numpmid; i++) {
        if (catalog_find(catalog, sets[i]->pmid) != NULL)
            return true;
    }
    return false;
}

/* A sample should say which jobs there are, and have their figures as of then or later. */
static bool is_whole(const struct reader *reader, const pmResult *next)
{
    if (reader->count == 0)
        return false;
    if (result_time(next) - result_time(reader->results[0]) > MAX_SAMPLE_NS)
        return true;
    if (!metric_is_fresh(reader->starts))
        return false;
    const struct metric *cpu = catalog_find_field(&reader->catalog, SCOPE_JOB, FIELD_CPU);
    if (!metric_is_fresh(cpu) || cpu->fetched_ns < reader->starts->fetched_ns - TOGETHER_NS)
        return false;
    int64_t last_ns = result_time(reader->results[reader->count - 1]);
    return result_time(next) - last_ns > TOGETHER_NS || find_set(next, reader->starts) != NULL;
}

static void read_result(struct reader *reader, pmResult *result)
{
    struct recorder *recorder = reader->recorder;
    const pmValueSet *starts = find_set(result, reader->starts);
    bool is_break = result->numpmid == 0 || (starts != NULL && starts->numval < 0);
    if (!is_break && !is_wanted(&reader->catalog, result)) {
        pmFreeResult(result);
        return;
    }
    int64_t last_ns =
        reader->count > 0 ? result_time(reader->results[reader->count - 1]) : recorder->previous_ns;
    bool is_late = result_time(result) - last_ns > recorder->max_interval_ns;
    if (is_break || is_late || is_whole(reader, result))
        hand_over(reader);
    if (is_break || is_late)
        recorder_interrupt(recorder, starts != NULL && starts->numval < 0 ? "agent" : "pmlogger");
    if (is_break) {
        pmFreeResult(result);
        return;
    }
    catalog_learn(&reader->catalog, result);
    reader->results =
        alloc_room(reader->results, &reader->capacity, reader->count + 1, sizeof(void *));
    reader->results[reader->count++] = result;
}

/* The first that a record cannot do without, and that the archive lacks. */
static const char *find_lack(const struct catalog *catalog, enum scope scope)
{
    static const enum field essentials[] = {FIELD_ID, FIELD_START, FIELD_END, FIELD_COMPLETE,
                                            FIELD_CPU};
    for (size_t i = 0; i < COUNT_OF(essentials); i++) {
        if (catalog_find_field(catalog, scope, essentials[i]) == NULL)
            return fields[essentials[i]].metric;
    }
    return NULL;
}

static bool is_usable(const struct catalog *catalog, const char *path)
{
    const char *lack = find_lack(catalog, SCOPE_JOB);
    const char *kind = "job";
    if (lack == NULL && catalog_run_domain(catalog, SCOPE_STEP) != NULL) {
        lack = find_lack(catalog, SCOPE_STEP);
        kind = "step";
    }
    if (lack != NULL)
        message_print("%s is passed over: pmlogger has not logged linux_cgroups.%s.%s", path, kind,
                      lack);
    return lack == NULL;
}

static int read_results(struct reader *reader)
{
    const struct metric *cgroups =
        catalog_find_field(&reader->catalog, SCOPE_UNARCHIVED, FIELD_CPUS_IN_ROOT);
    if (cgroups != NULL)
        reader->catalog.root_cgroup = pmLookupInDomArchive(cgroups->description.indom, "/");
    reader->starts = catalog_find_field(&reader->catalog, SCOPE_JOB, FIELD_START);
    recorder_interrupt(reader->recorder, "pmlogger");
    pmResult *result = NULL;
    int status = 0;
    while (!reader->recorder->problems->has_failed &&
           (status = archive_next(reader->archive, &result)) > 0)
        read_result(reader, result);
    hand_over(reader);
    return MIN(status, 0);
}

static void explain_error(const char *path, int error)
{
    char cause[PM_MAXERRMSGLEN];
    if (error == ERROR_NO_ARCHIVE)
        message_print("there is no archive in %s", path);
    else
        message_print("cannot open the archive %s: %s", path, archive_error(error, cause));
}

static bool replay_log(struct recorder *recorder, const char *path)
{
    struct reader reader = {recorder, .jobs_at_sweep = SIZE_MAX};
    int error = archive_open(path, &reader.archive);
    if (error < 0) {
        explain_error(path, error);
        return false;
    }
    int status = catalog_read(&reader.catalog, &recorder->config->metrics);
    bool usable = status == 0 && is_usable(&reader.catalog, path);
    if (usable && reader.catalog.errors.length > 0)
        problems_set(recorder->problems, PROBLEM_METRICS, alloc_string(reader.catalog.errors.data));
    if (usable)
        status = read_results(&reader);
    char cause[PM_MAXERRMSGLEN];
    if (status < 0)
        message_print("cannot read all of %s: %s", path, pmErrStr_r(status, cause, sizeof cause));
    recorder_release(recorder, &reader.catalog);
    catalog_free(&reader.catalog);
    free(reader.results);
    archive_close(reader.archive);
    return usable && status == 0;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_summary(const char *host, const struct recorder *recorder, size_t open)
{
    printf("%s: added %zu job%s and %zu step%s", host, recorder->jobs_recorded,
           plural(recorder->jobs_recorded), recorder->steps_recorded,
           plural(recorder->steps_recorded));
    if (open > 0)
        printf("; %zu job%s yet to end", open, plural(open));
    putchar('\n');
}

static bool replay_host(struct recorder recorder, const struct found_archive *logs, size_t count)
{
    char *host = ledger_name(logs->host);
    char *checkpoint = alloc_format(RECORDER_STATE "/" REPLAY_CHECKPOINT "%s.jsonl", host);
    bool fine = archive_lock_take(recorder.archive_lock_fd, checkpoint);
    if (!fine) {
        message_print("another \"record -a\" is at work on %s", logs->host);
    } else {
        bool is_open =
            recorder_open(&recorder, checkpoint, true) && recorder_set_host(&recorder, logs->host);
        fine = is_open;
        for (size_t i = 0; i < count && is_open && !recorder.problems->has_failed; i++)
            fine = replay_log(&recorder, logs[i].path) && fine;
        if (is_open && !recorder.problems->has_failed)
            recorder_pause(&recorder);
        size_t nameless = recorder.table.nameless;
        size_t open = recorder_close(&recorder);
        if (nameless > 0)
            message_print("%zu job%s left out: log info.id and info.start more often", nameless,
                          plural(nameless));
        if (is_open && !recorder.problems->has_failed)
            print_summary(host, &recorder, open);
        archive_lock_drop(recorder.archive_lock_fd, checkpoint);
    }
    free(checkpoint);
    free(host);
    return fine && !recorder.problems->has_failed;
}

bool replay_run(const struct recorder *model, const struct config *config, const char *archives)
{
    struct recorder recorder = *model;
    recorder.trusts_uptime = true;
    recorder.max_interval_ns = MAX(config->linger_ns, DEFAULT_LINGER_NS);
    /* Where a daemon has been at work, pmlogger's gaps need not be the ledger's. */
    bool has_daemon = directory_size(model->directory, DAEMON_CHECKPOINT) >= 0;
    recorder.min_gap_ns = has_daemon ? INT64_MAX : config->linger_ns;

    struct archive_list logs = archive_list_find(archives);
    archive_list_sort(&logs);
    bool fine = true;
    for (size_t first = 0, end = 0; first < logs.count; first = end) {
        const struct found_archive *log = &logs.items[first];
        end = log->error < 0 ? first + 1 : archive_list_host_end(&logs, first);
        if (log->error < 0)
            explain_error(log->path, log->error);
        fine = log->error == 0 && replay_host(recorder, log, end - first) && fine;
    }
    archive_list_free(&logs);
    return fine;
}
