/*
 * The order within a sample makes a crash harmless at any point: the checkpoint, then the
 * archives, then the records. Whatever is in the checkpoint and not in the ledger is done again.
 */
#include "jobs/record/recorder.h"

#include "common/alloc.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/record/end_reason.h"
#include "jobs/record/job_archive.h"

/* On an idle node a checkpoint only dates a later gap, and is not worth waking a disk for. */
#define IDLE_CHECKPOINT_NS MINUTE

static void report(struct recorder *recorder, enum problem_kind kind, const char *what, int status)
{
    problems_set(recorder->problems, kind,
                 status < 0 ? alloc_format("cannot write %s in %s: %s", what,
                                           recorder->directory->root, strerror(-status))
                            : NULL);
}

bool recorder_flush(struct recorder *recorder)
{
    int status = recorder->spool != NULL ? spool_flush(recorder->spool) : 0;
    report(recorder, PROBLEM_LEDGER, "the ledger", status);
    return status == 0;
}

bool recorder_set_host(struct recorder *recorder, const char *host)
{
    if (recorder->spool != NULL && strcmp(recorder->state.host, host) == 0)
        return true;
    /* Under the old name until its records are safe. */
    if (!recorder_flush(recorder))
        return true;
    struct spool *spool = NULL;
    int status = spool_open(recorder->config, host, &spool);
    report(recorder, PROBLEM_LEDGER, "the ledger", status);
    if (status < 0)
        return false;
    spool_close(recorder->spool);
    recorder->spool = spool;
    if (!recorder->table.is_replay)
        spool_use_reserve(spool);
    char *name = alloc_string(host);
    free(recorder->state.host);
    recorder->state.host = name;
    return true;
}

bool recorder_open(struct recorder *recorder, const char *checkpoint_path, bool is_replay)
{
    recorder->checkpoint_path = alloc_string(checkpoint_path);
    run_table_init(&recorder->table, is_replay);
    int status = checkpoint_load(recorder->directory, checkpoint_path, &recorder->state,
                                 &recorder->table.jobs);
    if (status < 0) {
        message_print("cannot read %s/%s: %s", recorder->directory->root, checkpoint_path,
                      status == -EPROTONOSUPPORT ? "a later version wrote it" : strerror(-status));
        return false;
    }
    recorder->previous_ns = recorder->state.time_ns;
    return recorder->state.host == NULL || recorder_set_host(recorder, recorder->state.host);
}

static void add(struct recorder *recorder, json_t *record)
{
    spool_add(recorder->spool, record);
    json_decref(record);
}

void recorder_interrupt(struct recorder *recorder, const char *reason)
{
    if (recorder->gap_reason == NULL)
        recorder->gap_reason = reason;
}

/*
 * Not while records wait to be written: the old checkpoint may be all that remains of their jobs.
 */
static void save_checkpoint(struct recorder *recorder, bool always)
{
    bool is_empty = TAILQ_EMPTY(&recorder->table.jobs);
    if (!recorder_flush(recorder) ||
        (!always && is_empty && recorder->checkpointed_ns != 0 && recorder->gap_reason == NULL &&
         clock_monotonic() - recorder->checkpointed_ns < IDLE_CHECKPOINT_NS))
        return;
    int status = checkpoint_save(recorder->directory, recorder->checkpoint_path, &recorder->state,
                                 &recorder->table.jobs);
    report(recorder, PROBLEM_CHECKPOINT, "the checkpoint", status);
    recorder->checkpointed_ns = status == 0 && is_empty ? clock_monotonic() : 0;
}

static void unlock_archive(struct recorder *recorder, struct tracked_run *job)
{
    if (job->job_archive == NULL)
        return;
    archive_lock_drop(recorder->archive_lock_fd, job->record_id);
    job_archive_free(job->job_archive);
    job->job_archive = NULL;
}

/* The daemon waits for a job that is another's, and a replay leaves it alone. */
static void lock_archive(struct recorder *recorder, struct tracked_run *job)
{
    if (!tracked_is_open(job) || job->job_archive != NULL)
        return;
    job->is_foreign = !archive_lock_take(recorder->archive_lock_fd, job->record_id);
    if (job->is_foreign) {
        job->done = recorder->table.is_replay;
        return;
    }
    job->job_archive = job_archive_new(recorder->directory, recorder->state.host, job);
    tracked_look_for_record(job, recorder->spool);
    if (job->done)
        unlock_archive(recorder, job);
}

static bool is_too_short(const struct recorder *recorder, const struct tracked_run *job)
{
    return (tracked_has_ended(job) || job->end_reason != NULL) &&
           MAX(stale_true_ending(job).time_ns - run_start(&job->run), 0) <
               recorder->config->archive_min_duration_ns;
}

static void record_run(struct recorder *recorder, struct tracked_run *tracked, const char *archive)
{
    const struct tracked_run *job = tracked->job != NULL ? tracked->job : tracked;
    tracked->done = true;
    /* Whoever has the job may know how its step ended. */
    if ((!job->is_foreign || tracked_has_ended(tracked)) &&
        !spool_holds(recorder->spool, tracked->record_id, run_start(&tracked->run))) {
        add(recorder, tracked_make_record(tracked, recorder->config->cluster, recorder->state.host,
                                          stale_true_ending(tracked), archive));
        *(tracked == job ? &recorder->jobs_recorded : &recorder->steps_recorded) += 1;
    }
    if (tracked->instance != NULL && !tracked_has_ended(tracked)) {
        tracked_keep_recorded(tracked);
        tracked->end_reason = NULL;
    }
}

/* Returns what went wrong with the archive, or 0. */
static int record_job(struct recorder *recorder, struct tracked_run *job,
                      const struct sample_info *info)
{
    int status = 0;
    const char *archive = NULL;
    /* The counters of a cgroup that is used again do not start at 0, as an archive's must. */
    bool wants_archive =
        job->job_archive != NULL && job->recorded == NULL && !is_too_short(recorder, job);
    if (wants_archive && info != NULL && job->instance != NULL)
        status = job_archive_add(job, info);
    struct tracked_run *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        if (tracked_is_open(step) && step->end_reason != NULL)
            record_run(recorder, step, NULL);
    }
    if (!tracked_is_open(job) || job->end_reason == NULL)
        return status;
    if (wants_archive) {
        int outcome = job_archive_finish(job->job_archive, &archive);
        status = MIN(status, outcome);
    } else {
        job_archive_discard(job->job_archive);
    }
    record_run(recorder, job, archive);
    return status;
}

/* Its archive has the SLUID in its path, labels and instances, so it starts again. */
static void give_up_sluid(struct recorder *recorder, struct tracked_run *job)
{
    struct tracked_run former = {.run = run_view(&job->run)};
    run_borrow_text(&former.run, FIELD_ID, job->sluid);
    struct job_archive *archive =
        job_archive_new(recorder->directory, recorder->state.host, &former);
    unlock_archive(recorder, job);
    job_archive_discard(archive);
    job_archive_free(archive);
    run_clear(&former.run);
    tracked_take_number(job, recorder->state.host);
}

static void record_all(struct recorder *recorder, const struct end_context *context,
                       const struct sample_info *info)
{
    struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        if (job->sluid != NULL && tracked_is_open(job) &&
            !run_text_is(&job->run, FIELD_ID, job->sluid))
            give_up_sluid(recorder, job);
        lock_archive(recorder, job);
        end_reason_decide(job, context);
    }
    if (info != NULL && !info->is_replay)
        save_checkpoint(recorder, false);
    int status = 0;
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        int outcome = record_job(recorder, job, info);
        status = status < 0 ? status : outcome;
    }
    if (info != NULL || status < 0)
        report(recorder, PROBLEM_ARCHIVES, "a job's archive", status);
    recorder_flush(recorder);
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        if (job->done)
            unlock_archive(recorder, job);
    }
}

static void learn_cluster(struct recorder *recorder)
{
    const char *cluster = NULL;
    const struct tracked_run *job;
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        /* A user can put any name in a job's environment. */
        bool is_trusted = run_number(&job->run, FIELD_CPUS_GIVEN) != UNKNOWN;
        bool is_first = cluster == NULL && recorder->state.cluster == NULL;
        if (run_text(&job->run, FIELD_CLUSTER) != NULL && (is_trusted || is_first))
            cluster = run_text(&job->run, FIELD_CLUSTER);
    }
    if (cluster == NULL)
        return;
    free(recorder->state.cluster);
    recorder->state.cluster = alloc_string(cluster);
}

static int64_t find_boot(const struct recorder *recorder, const struct catalog *catalog)
{
    const struct metric *uptime = catalog_find_field(catalog, SCOPE_NODE, FIELD_UPTIME);
    int64_t uptime_ns = recorder->table.node.values[FIELD_UPTIME].number;
    if (!recorder->trusts_uptime || uptime == NULL || uptime_ns == UNKNOWN)
        return 0;
    return MAX(uptime->fetched_ns - uptime_ns, 0);
}

void recorder_take(struct recorder *recorder, const struct sample *sample)
{
    struct run_table *table = &recorder->table;
    int64_t now_ns = result_time(sample->results[sample->count - 1]);
    run_table_route(table, sample, recorder->spool, recorder->state.host);
    learn_cluster(recorder);
    struct end_context context = {
        sample->catalog, now_ns, find_boot(recorder, sample->catalog), table->is_replay,
        .cannot_wait = !table->is_replay && now_ns < recorder->previous_ns};
    struct sample_info info = {sample->catalog,
                               &table->context,
                               recorder->config->cluster,
                               result_time(sample->results[0]),
                               now_ns,
                               recorder->gap_reason == NULL ? recorder->previous_ns : 0,
                               recorder->max_interval_ns,
                               table->is_replay};
    marks_add_for_sample(recorder, (struct period){info.first_ns, now_ns}, context.boot_ns);
    recorder->state.time_ns = table->is_replay ? MAX(now_ns, recorder->state.time_ns) : now_ns;
    record_all(recorder, &context, &info);
    run_table_tidy(table, sample->catalog, now_ns);
    recorder->previous_ns = now_ns;
    recorder->gap_reason = NULL;
}

void recorder_release(struct recorder *recorder, struct catalog *catalog)
{
    struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        if (job->job_archive != NULL)
            job_archive_forget_catalog(job->job_archive);
    }
    run_table_release(&recorder->table, catalog);
}

void recorder_close_interrupted(struct recorder *recorder)
{
    if (recorder->spool != NULL)
        record_all(recorder, &(struct end_context){.boot_ns = INT64_MAX}, NULL);
}

void recorder_pause(struct recorder *recorder)
{
    if (recorder->spool == NULL)
        return;
    record_all(recorder, &(struct end_context){.cannot_wait = true}, NULL);
    save_checkpoint(recorder, true);
}

size_t recorder_close(struct recorder *recorder)
{
    size_t open = 0;
    struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, &recorder->table.jobs, link) {
        open += tracked_is_open(job);
        unlock_archive(recorder, job);
    }
    run_table_free(&recorder->table);
    spool_close(recorder->spool);
    checkpoint_free(&recorder->state);
    free(recorder->checkpoint_path);
    return open;
}
