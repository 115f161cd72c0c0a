#include "jobs/record/tracked_run.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"

struct tracked_run *tracked_append(struct tracked_runs *jobs, struct tracked_run *job)
{
    struct tracked_run *tracked = alloc_zeroed(1, sizeof *tracked);
    run_init(&tracked->run, job != NULL ? RUN_STEP : RUN_JOB);
    tracked->job = job;
    TAILQ_INIT(&tracked->steps);
    TAILQ_INSERT_TAIL(job != NULL ? &job->steps : jobs, tracked, link);
    return tracked;
}

void tracked_free(struct tracked_runs *jobs, struct tracked_run *tracked)
{
    for (struct tracked_run *step = TAILQ_FIRST(&tracked->steps), *next; step != NULL;
         step = next) {
        next = TAILQ_NEXT(step, link);
        tracked_free(jobs, step);
    }
    TAILQ_REMOVE(tracked->job != NULL ? &tracked->job->steps : jobs, tracked, link);
    run_clear(&tracked->run);
    if (tracked->recorded != NULL)
        run_clear(tracked->recorded);
    free(tracked->recorded);
    readings_free(&tracked->readings);
    free(tracked->record_id);
    free(tracked->sluid);
    free(tracked);
}

void tracked_keep_recorded(struct tracked_run *tracked)
{
    if (tracked->recorded == NULL) {
        tracked->recorded = alloc_zeroed(1, sizeof *tracked->recorded);
        run_init(tracked->recorded, tracked->run.type);
    }
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (fields[field].over_time == TIME_COUNTER || field == FIELD_SUSPENDED ||
            field == FIELD_OOM_KILLS)
            run_copy_field(tracked->recorded, &tracked->run, field);
    }
}

void tracked_look_for_record(struct tracked_run *tracked, struct spool *spool)
{
    tracked->done = spool_holds(spool, tracked->record_id, run_start(&tracked->run));
    if (tracked->done && tracked->stale_ns != 0)
        tracked_keep_recorded(tracked);
}

static void leave_out_recorded(struct run *run, const struct run *recorded)
{
    for (enum field field = 0; recorded != NULL && field < FIELD_COUNT; field++) {
        if (!field_is_text(field) && run_has(run, field) && run_has(recorded, field))
            run_set_number(run, field,
                           MAX(run_number(run, field) - run_number(recorded, field), 0));
    }
}

char *tracked_make_record_id(const struct tracked_run *tracked, const char *host)
{
    const struct run *job = tracked->job != NULL ? &tracked->job->run : &tracked->run;
    return run_make_record_id(host, run_text(job, FIELD_ID),
                              tracked->job != NULL ? decoder_step_id(job, &tracked->run) : NULL,
                              run_start(&tracked->run));
}

void tracked_note_sluid(struct tracked_run *job)
{
    const char *id = run_text(&job->run, FIELD_ID);
    if (job->job == NULL && run_text_is(&job->run, FIELD_SCHEDULER, "slurm") && id[0] == 's')
        job->sluid = alloc_string(id);
}

void tracked_take_number(struct tracked_run *job, const char *host)
{
    char *sluid = job->sluid;
    job->sluid = NULL;
    for (struct tracked_run *tracked = job; tracked != NULL; tracked = tracked_next(tracked)) {
        const char *rest = run_text(&tracked->run, FIELD_ID);
        if (!tracked_is_open(tracked))
            continue;
        if (scan_literal(&rest, sluid)) {
            char *id = alloc_format("%s%s", run_text(&job->run, FIELD_ID), rest);
            run_set_text(&tracked->run, FIELD_ID, id);
            free(id);
        }
        free(tracked->record_id);
        tracked->record_id = tracked_make_record_id(tracked, host);
        tracked->in_archive = tracked->end_in_archive = false;
    }
    free(sluid);
}

json_t *tracked_make_record(const struct tracked_run *tracked, const char *cluster,
                            const char *host, struct ending ending, const char *archive)
{
    struct run job = run_view(tracked->job != NULL ? &tracked->job->run : &tracked->run);
    struct run step = run_view(&tracked->run);
    leave_out_recorded(tracked->job != NULL ? &step : &job, tracked->recorded);
    run_borrow_text(&job, FIELD_HOST, host);
    if (cluster != NULL)
        run_borrow_text(&job, FIELD_CLUSTER, cluster);
    decoder_finish_job(&job);
    if (tracked->job != NULL)
        decoder_finish_step(&step, &job);

    struct run *own = tracked->job != NULL ? &step : &job;
    run_borrow_text(own, FIELD_RECORD_ID, tracked->record_id);
    /* The clock may have been set back in between. */
    run_set_number(own, FIELD_END, MAX(ending.time_ns, run_start(own)));
    run_set_number(own, FIELD_COMPLETE, strcmp(ending.reason, "ended") == 0);
    run_borrow_text(own, FIELD_END_REASON, ending.reason);
    run_borrow_text(own, FIELD_ARCHIVE, archive);
    json_t *record = ledger_make_record(own);
    run_clear(&step);
    run_clear(&job);
    return record;
}

void readings_add(struct readings *readings, struct reading reading)
{
    if (readings->count == readings->capacity)
        readings->items =
            alloc_room(readings->items, &readings->capacity, readings->count + 1, sizeof reading);
    readings->items[readings->count++] = reading;
}

void readings_free(struct readings *readings)
{
    free(readings->items);
    *readings = (struct readings){0};
}
