#include "jobs/report/find.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/ledger/search.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/report/archive_runs.h"

#include <glob.h>
#include <sys/param.h>
#include <sys/stat.h>

#define HOST_TIMEOUT_NS (5 * SECOND)
/* An archive that has not been written for this long is not growing. */
#define MAX_ARCHIVE_PAUSE_NS (10 * MINUTE)

enum { MAX_IDS_LISTED = 8 };

static const struct period all_time = {0, INT64_MAX};

/* The spool comes first: it is local, and has what is not yet delivered. Free `roots`. */
static struct search search_of(const struct job_query *query, struct warnings *warnings)
{
    struct ledger_root *roots = alloc_zeroed(query->ledgers.count + 2, sizeof *roots);
    size_t count = 0;
    for (; count < query->ledgers.count; count++)
        roots[count] = (struct ledger_root){query->ledgers.names[count], (uint32_t)count};
    if (query->ledgers.count == 0) {
        roots[count++].path = query->config->spool;
        roots[count].path = query->config->central;
        count += query->config->central != NULL;
    }
    return (struct search){roots, count, warnings};
}

/* Takes over runs from the decoder. */
static void add_runs(struct found_job *found, struct run_list *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        run_list_add(runs->items[i]->type == RUN_STEP ? &found->steps : &found->runs,
                     runs->items[i]);
    free(runs->items);
}

static void keep_id(struct run_list *runs, const char *id)
{
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (id != NULL && run_text_is(runs->items[i], FIELD_JOB, id))
            runs->items[kept++] = runs->items[i];
        else
            run_free(runs->items[i]);
    }
    runs->count = kept;
}

/*
 * Keeps only the runs that have the id of the newest such run, and returns that, or null. A node
 * on which no task has run does not know the job by its array's id.
 */
static const struct run *keep_newest_id(struct found_job *found, const char *id,
                                        struct period period)
{
    ptrdiff_t position = search_newest(found->runs, id, period);
    const struct run *newest = position >= 0 ? found->runs.items[position] : NULL;
    keep_id(&found->runs, newest != NULL ? run_text(newest, FIELD_JOB) : NULL);
    keep_id(&found->steps, newest != NULL ? run_text(newest, FIELD_JOB) : NULL);
    return newest;
}

/* With a search, it adds the job's recorded steps. */
static bool join_newest(struct found_job *found, const char *id, struct period period,
                        const struct search *search)
{
    job_drop_copies(&found->runs);
    const struct run *newest = keep_newest_id(found, id, period);
    if (newest == NULL)
        return false;
    struct run_list runs = job_runs_with(found->runs, newest);
    if (search != NULL)
        search_steps(search, runs, &found->steps);
    job_drop_copies(&found->steps);
    found->job = job_join(runs, &found->steps);
    return true;
}

static const char *in_period(const struct job_query *query)
{
    return query->period.since_ns > 0 || query->period.until_ns < INT64_MAX ? " in that period"
                                                                            : "";
}

/* In an archive */

/* False, after a message, if there are several. */
static bool has_one_id(const struct job_query *query, struct run_list runs)
{
    json_t *ids = object_new();
    struct text list = {0};
    for (size_t i = 0; i < runs.count; i++) {
        const char *id = run_text(runs.items[i], FIELD_JOB);
        if (!run_overlaps(runs.items[i], query->period) || json_object_get(ids, id) != NULL)
            continue;
        json_object_set_new_nocheck(ids, id, json_true());
        if (json_object_size(ids) <= MAX_IDS_LISTED)
            text_append_format(&list, "%s%s", list.length > 0 ? ", " : "", id);
    }
    size_t count = json_object_size(ids);
    if (count > 1)
        message_print("%s holds %zu jobs; name one: %s%s", query->archive, count, list.data,
                      count > MAX_IDS_LISTED ? ", ..." : "");
    text_free(&list);
    json_decref(ids);
    return count <= 1;
}

static bool find_in_archive(const struct job_query *query, struct found_job *found)
{
    struct run_list runs = {0};
    archive_runs_find(query->archive, query->id, query->period, &runs, found->problems);
    add_runs(found, &runs);
    if (query->id == NULL && !has_one_id(query, found->runs))
        return false;
    if (join_newest(found, query->id, query->period, NULL))
        return true;
    if (json_array_size(found->problems) == 0)
        message_print("%s holds no job%s%s%s", query->archive, query->id != NULL ? " " : "",
                      query->id != NULL ? query->id : "", in_period(query));
    return false;
}

/* On the nodes */

/* Returns whether all answered. */
static bool ask_hosts(const struct hosts *hosts, struct run_list *runs, json_t *problems)
{
    const struct field_metrics *metrics = report_metrics();
    struct host_answer *answers =
        hosts_fetch(hosts, metrics->wanted, metrics->count, HOST_TIMEOUT_NS);
    size_t failures = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        failures += answers[i].failure != NULL;
        if (answers[i].failure != NULL)
            array_add_text(problems, "%s", answers[i].failure);
        else
            decode_result(metrics, &answers[i].fetched, hosts->items[i].name, runs);
    }
    hosts_free_answers(answers, hosts->count);
    decoder_finish_for_report(*runs, 0);
    return failures == 0;
}

struct alias {
    const char *typed;
    char *folder;
};

static bool match_array(void *context, const struct ledger_line *line)
{
    struct alias *alias = context;
    json_t *job = ledger_line_parse(line);
    if (member_text(job, "id") != NULL &&
        ledger_id_matches(member_text(job, "array"), alias->typed))
        alias->folder = ledger_name(member_text(job, "id"));
    json_decref(job);
    return alias->folder == NULL;
}

/* Folders have raw ids. The recorder's checkpoint gives that of an array's element. */
static char *name_folder(const struct job_query *query)
{
    struct alias alias = {query->id};
    struct directory spool;
    if (directory_open(&spool, query->config->spool, query->config) == 0) {
        day_file_read(&spool, DAEMON_CHECKPOINT, &(int64_t){0}, INT64_MAX, match_array, &alias);
        directory_close(&spool);
    }
    return alias.folder != NULL ? alias.folder : ledger_name(query->id);
}

static void read_growing_archives(const struct job_query *query, struct run_list *runs)
{
    char *folder = name_folder(query);
    char *pattern = alloc_format("/[0-9]*/*/*/%s/*/*.0", folder);
    glob_t volumes = file_find(query->config->spool, pattern);
    for (size_t i = 0; i < volumes.gl_pathc; i++) {
        char *path = volumes.gl_pathv[i];
        struct stat status;
        if (stat(path, &status) != 0 ||
            clock_wall() - status.st_mtim.tv_sec * SECOND >= MAX_ARCHIVE_PAUSE_NS)
            continue;
        *strrchr(path, '.') = '\0';
        /* It may be only just begun, so its errors are no problems. */
        archive_runs_find(path, query->id, query->period, runs, NULL);
    }
    globfree(&volumes);
    free(pattern);
    free(folder);
}

/* The recorder files them under the site's name for the cluster, and their archives by start. */
static void name_as_recorder(const struct job_query *query, struct run *run)
{
    if (query->config->cluster != NULL)
        run_borrow_text(run, FIELD_CLUSTER, query->config->cluster);
    if (run->type != RUN_JOB || !run_has(run, FIELD_HOST) || !run_has(run, FIELD_START))
        return;
    char *relative =
        ledger_archive(run_text(run, FIELD_JOB), run_text(run, FIELD_HOST), run_start(run));
    run_set_text(run, FIELD_ARCHIVE, relative);
    free(relative);
}

/* Without --hosts it asks this node's pmcd or, if that does not answer, reads the spool. */
static void find_live_runs(const struct job_query *query, struct found_job *found)
{
    struct run_list runs = {0};
    char address[] = PMCD_LOCAL_HOST;
    struct hosts local = {&(struct host){address, address}, 1};
    if (query->hosts->count > 0)
        ask_hosts(query->hosts, &runs, found->problems);
    else if (query->ledgers.count == 0 && !ask_hosts(&local, &runs, NULL))
        read_growing_archives(query, &runs);
    for (size_t i = 0; i < runs.count; i++)
        name_as_recorder(query, runs.items[i]);
    add_runs(found, &runs);
}

/* On the nodes and in the ledger */

static void explain_absence(const struct job_query *query, const struct search *search)
{
    struct text places = {0};
    for (size_t i = 0; i < search->root_count; i++)
        text_append_format(&places, "%s%s", i > 0 ? " or " : "", search->roots[i].path);
    message_print("there is no job %s%s in %s%s", query->id, in_period(query), places.data,
                  query->hosts->count > 0 ? ", or on the hosts that answered"
                                          : ". If it is running, name its nodes with --hosts");
    text_free(&places);
}

static bool find_anywhere(const struct job_query *query, struct found_job *found)
{
    struct search search = search_of(query, &found->warnings);
    find_live_runs(query, found);
    keep_newest_id(found, query->id, all_time);
    ptrdiff_t position = search_newest(found->runs, NULL, query->period);
    if (position >= 0) {
        /* Its earlier attempts, and the nodes on which it has ended. */
        const struct run *live = found->runs.items[position];
        search_job(&search, run_text(live, FIELD_JOB),
                   (struct period){MAX(job_earliest_end(live), 0), INT64_MAX}, &found->runs);
    } else {
        search_job(&search, query->id, query->period, &found->runs);
    }
    bool is_found = join_newest(found, NULL, query->period, &search);
    if (!is_found)
        explain_absence(query, &search);
    free(search.roots);
    return is_found;
}

bool find_job(const struct job_query *query, struct found_job *found)
{
    return query->archive != NULL ? find_in_archive(query, found) : find_anywhere(query, found);
}

/* The caller frees it. Null if it has expired, or there never was one. */
static char *locate_archive(const struct search *search, const struct run *run)
{
    static const char *const suffixes[] = {".meta", ".meta.xz", ".0", ".index"};
    for (size_t root = 0; root < search->root_count && run_has(run, FIELD_ARCHIVE); root++) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            char *path = alloc_format("%s/%s%s", search->roots[root].path,
                                      run_text(run, FIELD_ARCHIVE), suffixes[i]);
            bool may_be_its = !run->is_recorded || run->ledger == search->roots[root].ledger;
            if (may_be_its && (access(path, F_OK) == 0 || errno == EACCES)) {
                path[strlen(path) - strlen(suffixes[i])] = '\0';
                return path;
            }
            free(path);
        }
    }
    return NULL;
}

void find_details(const struct job_query *query, struct found_job *found)
{
    struct search search = search_of(query, NULL);
    for (size_t i = 0; query->archive == NULL && i < found->job.runs.count; i++) {
        struct run *run = found->job.runs.items[i];
        char *path = locate_archive(&search, run);
        run_set_text(run, FIELD_INSTANCE, NULL);
        run_set_text(run, FIELD_ARCHIVE, path);
        if (path != NULL)
            archive_runs_add_details(run, found->problems);
        if (!run_has(run, FIELD_INSTANCE))
            run_set_text(run, FIELD_ARCHIVE, NULL);
        free(path);
    }
    free(search.roots);
}

void found_job_free(struct found_job *found)
{
    json_decref(found->problems);
    run_list_free(&found->runs);
    run_list_free(&found->steps);
    warnings_free(&found->warnings);
}

bool find_is_delivered(const struct job_query *query)
{
    struct found_job found = {0};
    struct search search = search_of(query, &found.warnings);
    search_job(&search, query->id, query->period, &found.runs);
    bool is_delivered = join_newest(&found, NULL, query->period, NULL) &&
                        !attempt_lacks_nodes(job_last_attempt(&found.job));
    free(search.roots);
    found_job_free(&found);
    return is_delivered;
}
