#include "jobs/import/comments.h"

#include "common/alloc.h"
#include "jobs/ledger/scan.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"
#include "jobs/output/jobstats.h"
#include "jobs/report/find.h"

#include <sys/param.h>

enum { IDS_PER_QUERY = 500 };

struct search {
    struct period period;
    struct name_list ids;
    json_t *records; /* the record ids of those jobs' last attempts, as keys */
    struct run_list uncommented;
};

static void note_job(const struct job *job, void *context)
{
    struct search *search = context;
    const struct run *last = attempt_scheduler_run(job_last_attempt(job));
    if (last == NULL || run_until(last) < search->period.since_ns ||
        run_until(last) >= search->period.until_ns || !run_has(last, FIELD_RECORD_ID) ||
        !jobstats_has_figures(job))
        return;
    name_list_add(&search->ids, run_typed_id(last), SIZE_MAX);
    json_object_set_new_nocheck(search->records, run_text(last, FIELD_RECORD_ID), json_true());
}

/* The comment would go to the newest record with the id, which may be another attempt or job. */
static void note_uncommented(struct run *run, void *context)
{
    struct search *search = context;
    if (run_has(run, FIELD_END) &&
        json_object_del(search->records, run_text(run, FIELD_RECORD_ID)) == 0)
        run_list_add(&search->uncommented, run);
    else
        run_free(run);
}

static bool find_uncommented(const struct importer *importer, struct search *search,
                             struct text *error)
{
    for (size_t first = 0; first < search->ids.count; first += IDS_PER_QUERY) {
        struct scheduler_query query = {
            {search->ids.names + first, MIN(search->ids.count - first, IDS_PER_QUERY)},
            .cluster = importer->cluster,
            importer->timeout_ns,
            note_uncommented,
            search,
            .only_uncommented = true};
        if (importer->scheduler->ask_database(&query, error) != SCHEDULER_ANSWERED)
            return false;
    }
    return true;
}

/* Null if the job is not found as it was a moment ago. Only archives list GPUs one by one. */
static char *make_comment(const struct run *scheduled, const struct name_list *ledgers,
                          const struct record_config *config)
{
    struct job_query query = {run_text(scheduled, FIELD_JOB),
                              {run_start(scheduled), run_until(scheduled) + SECOND},
                              .ledgers = *ledgers,
                              &(struct hosts){0},
                              config,
                              .by_own_id = true,
                              .skips_steps = true};
    struct found_job found = {array_new()};
    char *comment = NULL;
    if (find_job(&query, &found) && jobstats_has_figures(&found.job)) {
        if (run_list_maximum(found.job.runs, FIELD_GPU_MEASURED) != UNKNOWN)
            find_details(&query, &found);
        comment = jobstats_comment(&found.job);
    }
    found_job_free(&found);
    return comment;
}

bool import_store_comments(const struct importer *importer, const struct record_config *config,
                           struct period period, size_t *stored)
{
    struct name_list ledgers = {(char *[]){(char *)importer->tree.root}, 1};
    struct search search = {period, .records = object_new()};
    struct warnings warnings = {0};
    struct ledger_scan scan = {&ledgers, {MAX(period.since_ns - 1, 0), period.until_ns},
                               NULL,     note_job,
                               &search,  &warnings};
    struct text error = {0};
    bool succeeded = importer->scheduler->can_store_comments(importer->timeout_ns, &error) &&
                     ledger_scan_list_days(&scan);
    if (succeeded)
        ledger_scan_run(&scan);
    succeeded = succeeded && find_uncommented(importer, &search, &error);
    for (size_t i = 0; succeeded && i < search.uncommented.count; i++) {
        const struct run *scheduled = search.uncommented.items[i];
        char *comment = make_comment(scheduled, &ledgers, config);
        if (comment != NULL)
            succeeded = importer->scheduler->store_comment(scheduled, comment, importer->timeout_ns,
                                                           &error) == SCHEDULER_ANSWERED;
        *stored += comment != NULL && succeeded;
        free(comment);
    }
    if (error.length > 0)
        message_print("cannot store jobstats' comments: %s", error.data);
    text_free(&error);
    warnings_free(&warnings);
    run_list_free(&search.uncommented);
    name_list_free(&search.ids);
    json_decref(search.records);
    return succeeded;
}
