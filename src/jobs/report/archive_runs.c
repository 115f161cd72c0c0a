#include "jobs/report/archive_runs.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/scan.h"
#include "jobs/ledger/reader.h"
#include "jobs/model/json.h"
#include "jobs/pcp/archive_reader.h"

#include <inttypes.h>
#include <sys/param.h>

enum { RECORDS_BETWEEN_CHECKS = 64 };

/* Static, since a thread that waits for its host is left behind. */
const struct field_metrics *report_metrics(void)
{
    static struct field_metrics metrics;
    field_set wanted = reported_fields();
    if (metrics.count == 0)
        field_metrics_init(&metrics, wanted, wanted);
    return &metrics;
}

/* The reading of one host's archives. */
struct replay {
    json_t *problems;
    const char *id;
    struct period period;
    int64_t last_needed_ns; /* UNKNOWN to read the whole job */
    struct decoder *decoder;
    int64_t newest_ns;
    bool has_enough;
    bool is_damaged;
    /* If the newest per-CPU times are counters: the name of their job, and the times as text. */
    bool has_seen_cpus;
    char *cpus_job;
    struct text cpus;
};

/* Whether the job's first attempt began in the period, and well after this time. */
static bool has_passed_start(const struct replay *replay, int64_t time_ns)
{
    struct run_list jobs = decoder_jobs(replay->decoder);
    for (size_t i = 0; i < jobs.count; i++) {
        const struct run *job = jobs.items[i];
        if (run_start(job) > time_ns + MINUTE && run_number(job, FIELD_ATTEMPT) == 1 &&
            run_start(job) < replay->period.until_ns && run_has_id(job, replay->id))
            return true;
    }
    return false;
}

static bool has_enough(const struct replay *replay, int64_t time_ns, size_t records)
{
    struct run_list jobs = decoder_jobs(replay->decoder);
    if (replay->last_needed_ns != UNKNOWN)
        return time_ns < replay->last_needed_ns && jobs.count > 0 &&
               run_has(jobs.items[0], FIELD_CPU);
    return replay->id != NULL && records % RECORDS_BETWEEN_CHECKS == 0 &&
           has_passed_start(replay, time_ns);
}

static bool has_jobs(const struct archive_reader *archive)
{
    const struct field_metrics *metrics = report_metrics();
    for (size_t i = 0; i < metrics->count; i++) {
        if (metrics->uses[i].owner == OWNER_JOB && archive_description(archive, i) != NULL)
            return true;
    }
    return false;
}

struct cpu_time {
    uint32_t cpu;
    int64_t time_ns;
};

static int compare_cpus(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct cpu_time *)left)->cpu, ((const struct cpu_time *)right)->cpu);
}

/* False unless the counter is of the same job as those before it. */
static bool read_cpu_time(struct replay *replay, const struct archive_reader *archive,
                          const struct fetch_result *fetched, size_t position,
                          struct cpu_time *time)
{
    size_t metric = report_metrics()->count;
    int instance = fetch_result_instance(fetched, metric, position);
    time->time_ns = fetch_result_integer(fetched, metric, instance);
    char *name = archive_instance_name(archive, metric, instance);
    size_t length = name != NULL ? decoder_owner_length(name, strlen(name), PART_SEPARATOR) : 0;
    const char *rest = name;
    if (length > 0 && replay->cpus_job == NULL)
        replay->cpus_job = alloc_checked(strndup(name, length));
    bool is_its = length > 0 && scan_literal(&rest, replay->cpus_job) &&
                  scan_literal(&rest, PART_SEPARATOR "cpu") && scan_number32(&rest, &time->cpu);
    free(name);
    return is_its;
}

/* On many CPUs, a job's archive has the text only now and then until the job has ended. */
static void note_cpu_counters(struct replay *replay, const struct archive_reader *archive,
                              const struct fetch_result *fetched)
{
    size_t text = field_metrics_position(report_metrics(), OWNER_JOB, FIELD_PER_CPU);
    replay->has_seen_cpus = replay->has_seen_cpus || fetch_result_count(fetched, text) > 0;
    size_t count = fetch_result_count(fetched, report_metrics()->count);
    if (replay->has_seen_cpus || count == 0)
        return;
    replay->has_seen_cpus = true;
    struct cpu_time *times = alloc_zeroed(count, sizeof *times);
    bool is_one_job = true;
    for (size_t i = 0; i < count && is_one_job; i++)
        is_one_job = read_cpu_time(replay, archive, fetched, i, &times[i]);
    qsort(times, count, sizeof *times, compare_cpus);
    for (size_t i = 0; i < count && is_one_job; i++) {
        if (times[i].time_ns > 0)
            text_append_format(&replay->cpus, "%s%" PRIu32 ":%" PRId64,
                               replay->cpus.length > 0 ? "," : "", times[i].cpu, times[i].time_ns);
    }
    free(times);
}

/* The report's metrics, and after them the per-CPU counters. */
static void want_metrics(struct archive_reader *archive)
{
    const struct field_metrics *metrics = report_metrics();
    struct wanted *wanted = alloc_zeroed(metrics->count + 1, sizeof *wanted);
    memcpy(wanted, metrics->wanted, metrics->count * sizeof *wanted);
    wanted[metrics->count].name = AGENT_METRIC("job.percpu.usage");
    archive_want(archive, wanted, metrics->count + 1);
    free(wanted);
}

static int read_backwards(struct replay *replay, struct archive_reader *archive)
{
    int status = archive_read_backwards_from_end(archive);
    const struct fetch_result *fetched = NULL;
    for (size_t records = 1;
         status >= 0 && !replay->has_enough && (status = archive_fetch(archive, &fetched)) > 0;
         records++) {
        if (archive_is_mark(fetched))
            continue;
        decoder_add(replay->decoder, fetched, archive);
        note_cpu_counters(replay, archive, fetched);
        replay->newest_ns = MAX(replay->newest_ns, fetched->time_ns);
        replay->has_enough = has_enough(replay, fetched->time_ns, records);
    }
    return status;
}

static void note_error(const struct replay *replay, const char *path, const char *part, int error)
{
    char cause[PM_MAXERRMSGLEN];
    if (error == ERROR_NO_ARCHIVE)
        array_add_text(replay->problems, "%s holds no archive", path);
    else
        array_add_text(replay->problems, "cannot read %sthe archive %s: %s", part, path,
                       archive_error(error, cause));
}

static void read_archive(struct replay *replay, const char *path, int error)
{
    struct archive_reader *archive = NULL;
    int status = error < 0 ? error : archive_open(path, &archive);
    if (status < 0) {
        note_error(replay, path, "", status);
        return;
    }
    decoder_begin(replay->decoder, archive_host(archive));
    want_metrics(archive);
    status = has_jobs(archive) ? read_backwards(replay, archive) : 0;
    if (status < 0) {
        note_error(replay, path, "all of ", status);
        replay->is_damaged = true;
    }
    archive_close(archive);
}

static struct run_list finish(struct replay *replay)
{
    struct run_list runs = {0};
    decoder_finish(replay->decoder, &runs);
    decoder_finish_for_report(runs, replay->newest_ns);
    for (size_t i = 0; i < runs.count && replay->cpus.length > 0; i++) {
        if (runs.items[i]->type == RUN_JOB &&
            run_text_is(runs.items[i], FIELD_INSTANCE, replay->cpus_job))
            run_set_text(runs.items[i], FIELD_PER_CPU, replay->cpus.data);
    }
    free(replay->cpus_job);
    text_free(&replay->cpus);
    return runs;
}

static void read_host(struct replay replay, const struct found_archive *archives, size_t count,
                      struct run_list *runs)
{
    replay.decoder = decoder_new(report_metrics());
    for (size_t i = count; i-- > 0 && !replay.has_enough;)
        read_archive(&replay, archives[i].path, archives[i].error);

    struct run_list found = finish(&replay);
    bool is_wanted = false;
    for (size_t i = 0; i < found.count; i++) {
        struct run *run = found.items[i];
        if (run->type == RUN_JOB) {
            is_wanted = run_has_id(run, replay.id);
            run_set_text(run, FIELD_ARCHIVE, archives->set);
            if (replay.is_damaged)
                run_set_number(run, FIELD_COMPLETE, 0);
        }
        if (is_wanted)
            run_list_add(runs, run);
        else
            run_free(run);
    }
    free(found.items);
}

void archive_runs_find(const char *names, const char *id, struct period period,
                       struct run_list *runs, json_t *problems)
{
    struct archive_list list = archive_list_find(names);
    archive_list_sort(&list);
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        end = archive_list_host_end(&list, first);
        read_host((struct replay){problems, id, period, UNKNOWN}, &list.items[first], end - first,
                  runs);
    }
    archive_list_free(&list);
}

void archive_runs_add_details(struct run *run, json_t *problems)
{
    const char *path = run_text(run, FIELD_ARCHIVE);
    struct replay replay = {problems, .last_needed_ns = run_until(run) - MILLISECOND,
                            .decoder = decoder_new(report_metrics())};
    read_archive(&replay, path, 0);
    struct run_list found = finish(&replay);
    if (found.count > 0) {
        struct run *job = found.items[0];
        run_copy_field(run, job, FIELD_INSTANCE);
        if (run_number(run, FIELD_COMPLETE) == 1 && run_until(job) < run_until(run) - SECOND)
            array_add_text(problems, "the archive %s stops before the job's end", path);
        else
            run_take_details(run, job);
    }
    run_list_free(&found);
}
