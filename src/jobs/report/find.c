#include "jobs/report/find.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/hostlist.h"
#include "common/scan.h"
#include "jobs/cli/hosts.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/ledger/search.h"
#include "jobs/ledger/served.h"
#include "jobs/message.h"
#include "jobs/model/hash.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"
#include "jobs/report/archive_runs.h"
#include "jobs/scheduler/client.h"

#include <glob.h>
#include <sys/param.h>
#include <sys/stat.h>

#define HOST_TIMEOUT_NS (5 * SECOND)
/* An archive that has not been written for this long is not growing. */
#define MAX_ARCHIVE_PAUSE_NS (10 * MINUTE)
/* For so long after its end, a job's records may be undelivered, and it may be requeued by hand. */
#define RECENT_NS HOUR

enum { MAX_IDS_LISTED = 8, MAX_PROBLEMS_SHOWN = 10 };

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
    return (struct search){roots, count, warnings, query->by_own_id};
}

/* Takes over the runs. */
static void add_runs(struct found_job *found, struct run_list *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        run_list_add(run_is_step(runs->items[i]) ? &found->steps : &found->runs, runs->items[i]);
    free(runs->items);
}

static void keep_id(struct run_list *runs, const char *id)
{
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (run_text_is(runs->items[i], FIELD_JOB, id))
            runs->items[kept++] = runs->items[i];
        else
            run_free(runs->items[i]);
    }
    runs->count = kept;
}

/* Of two jobs that claim to be one element, the later was submitted by it, and inherited the id. */
static bool has_better_claim(const struct run *run, const struct run *rival)
{
    if (run_is_schedulers(run) != run_is_schedulers(rival))
        return run_is_schedulers(run);
    int order = run_compare_text(run, rival, FIELD_JOB);
    return order != 0 && !run_is_schedulers(run) ? order < 0 : run_until(run) > run_until(rival);
}

/* The newest run that has the id and is in the period, or null. */
static const struct run *choose_run(const struct job_query *query, struct run_list runs)
{
    struct run_list matches = {0};
    for (size_t i = 0; i < runs.count; i++) {
        if ((query->by_own_id ? run_has_own_id : run_has_id)(runs.items[i], query->id))
            run_list_add(&matches, runs.items[i]);
    }
    if (matches.count == 0)
        return NULL;
    ptrdiff_t position = search_newest(matches, query->period);
    const struct run *newest = position >= 0 ? matches.items[position] : NULL;
    const struct run *chosen = newest;
    for (size_t i = 0; i < matches.count && newest != NULL && member_id_stem(query->id) > 0; i++) {
        const struct run *run = matches.items[i];
        if (run_until(run) >= job_earliest_end(newest) && run_overlaps(run, query->period) &&
            run_compare_text(run, chosen, FIELD_JOB) != 0 && has_better_claim(run, chosen))
            chosen = run;
    }
    free(matches.items);
    return chosen;
}

/*
 * Keeps only the runs with the chosen one's own id, and joins the newest job among them. With a
 * search, it adds the job's recorded steps.
 */
static bool join_chosen(const struct job_query *query, struct found_job *found,
                        const struct search *search)
{
    job_drop_copies(&found->runs);
    const struct run *chosen = choose_run(query, found->runs);
    if (chosen == NULL)
        return false;
    /* A node on which no task has run does not know the job by its array's id. */
    keep_id(&found->runs, run_text(chosen, FIELD_JOB));
    keep_id(&found->steps, run_text(chosen, FIELD_JOB));
    struct run_list runs = job_runs_with(found->runs, chosen);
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
    if (join_chosen(query, found, NULL))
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
    char *pattern = alloc_format("/[0-9]*/*/*/%s/*/*.[0-9]*", folder);
    glob_t volumes = file_find(query->config->spool, pattern);
    const char *previous = "";
    for (size_t i = 0; i < volumes.gl_pathc; i++) {
        char *path = volumes.gl_pathv[i];
        struct stat status;
        if (name_is_compressed(path) || stat(path, &status) != 0 ||
            clock_wall() - status.st_mtim.tv_sec * SECOND >= MAX_ARCHIVE_PAUSE_NS)
            continue;
        *strrchr(path, '.') = '\0';
        /* It may be only just begun, so its errors are no problems. */
        if (strcmp(path, previous) != 0)
            archive_runs_find(path, query->id, query->period, runs, NULL);
        previous = path;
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

static void add_live_runs(const struct job_query *query, struct found_job *found,
                          struct run_list *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        name_as_recorder(query, runs->items[i]);
    add_runs(found, runs);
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
    add_live_runs(query, found, &runs);
}

/* From the scheduler */

/* The scheduler's record of the last attempt of the run's job, or null. */
static const struct run *latest_scheduler_run(struct run_list runs, const struct run *of)
{
    const struct run *latest = NULL;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        if (run_is_schedulers(run) && run_compare_text(run, of, FIELD_JOB) == 0 &&
            run_until(run) >= job_earliest_end(of) &&
            (latest == NULL || run_until(run) > run_until(latest)))
            latest = run;
    }
    return latest;
}

static bool is_recent(const struct run *run)
{
    return !run_has(run, FIELD_END) || clock_wall() - run_until(run) < RECENT_NS;
}

static bool may_go_on(const struct run *scheduled)
{
    return is_recent(scheduled) || !run_has(scheduled, FIELD_OUTCOME) ||
           run_text_is(scheduled, FIELD_OUTCOME, "requeued") ||
           run_text_is(scheduled, FIELD_OUTCOME, "preempted") ||
           run_text_is(scheduled, FIELD_OUTCOME, "node_fail");
}

static bool can_ask_scheduler(const struct job_query *query, const struct run *known)
{
    return query->ledgers.count == 0 && slurm_client.is_id(query->id) &&
           (known == NULL || !run_has(known, FIELD_SCHEDULER) ||
            run_text_is(known, FIELD_SCHEDULER, slurm_client.name));
}

/* Returns whether it answered. The controller knows of a job before the database does. */
static bool ask_scheduler(const struct job_query *query, const char *id, bool with_steps,
                          struct found_job *found)
{
    struct run_list runs = {0};
    struct scheduler_query question = {{(char **)&id, 1},      .with_steps = with_steps,
                                       query->config->cluster, SCHEDULER_PROMPT_TIMEOUT_NS,
                                       scheduler_collect,      &runs};
    enum scheduler_status (*const sources[])(const struct scheduler_query *, struct text *) = {
        slurm_client.ask_database, slurm_client.ask_controller};
    bool has_answered = false;
    for (size_t i = 0; i < (with_steps ? 1 : COUNT_OF(sources)) && runs.count == 0; i++) {
        struct text error = {0};
        enum scheduler_status status = sources[i](&question, &error);
        has_answered |= status == SCHEDULER_ANSWERED;
        if (status != SCHEDULER_ANSWERED)
            run_list_free(&runs);
        if (status != SCHEDULER_ANSWERED && status != SCHEDULER_ABSENT)
            array_add_text(found->problems, "%s", text_string(&error));
        text_free(&error);
    }
    add_runs(found, &runs);
    return has_answered;
}

struct unheard {
    struct hash_table heard;
    struct hosts hosts;
};

static bool add_if_unheard(const char *name, void *context)
{
    struct unheard *unheard = context;
    if (!hash_has_name(&unheard->heard, name))
        hosts_add_address(&unheard->hosts, name);
    return true;
}

/* Those of the scheduler's list that have delivered no record of the attempt. */
static void ask_its_nodes(const struct job_query *query, const struct run *scheduled,
                          struct found_job *found)
{
    struct unheard unheard = {0};
    for (size_t i = 0; i < found->runs.count; i++) {
        const struct run *run = found->runs.items[i];
        if (run_compare_text(run, scheduled, FIELD_JOB) == 0 && run_has(scheduled, FIELD_END) &&
            run_until(run) >= run_start(scheduled))
            hash_intern(&unheard.heard, run_text(run, FIELD_HOST));
    }
    hostlist_walk(run_text(scheduled, FIELD_NODE_LIST), add_if_unheard, &unheard);
    struct run_list runs = {0};
    if (unheard.hosts.count > 0)
        ask_hosts(&unheard.hosts, &runs, found->problems);
    add_live_runs(query, found, &runs);
    hosts_free(&unheard.hosts);
    hash_free_with_items(&unheard.heard);
}

/* A whole array or heterogeneous job */

/* Whether the run's job is a member of one with the query's id. Not every node knows that. */
static bool is_in_whole(const struct job_query *query, struct run_list runs,
                        const struct run *chosen)
{
    for (size_t i = 0; i < runs.count && !query->by_own_id; i++) {
        if (run_is_member_of(runs.items[i], query->id) &&
            run_compare_text(runs.items[i], chosen, FIELD_JOB) == 0 &&
            run_until(runs.items[i]) >= job_earliest_end(chosen))
            return true;
    }
    return false;
}

/* An array of one is reported as that one job. */
static bool has_several_members(const char *id, struct run_list runs)
{
    const struct run *first = NULL;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        if (!run_is_member_of(run, id))
            continue;
        first = first != NULL ? first : run;
        if (run_has(run, FIELD_HET) || run_number(run, FIELD_ARRAY_SIZE) > 1 ||
            member_id_count(run_text(run, FIELD_ARRAY)) > 1 ||
            run_compare_text(run, first, FIELD_ARRAY) != 0)
            return true;
    }
    return false;
}

static int compare_own_ids(const struct run *one, const struct run *other)
{
    return run_compare_text(one, other, FIELD_JOB);
}

static const struct run *member_run(const struct job *job)
{
    const struct run *in_array = job_source_of(job, FIELD_ARRAY);
    return run_has(in_array, FIELD_ARRAY) ? in_array : job_source_of(job, FIELD_HET);
}

static int compare_members(const void *left, const void *right)
{
    const struct run *one = member_run(left);
    const struct run *other = member_run(right);
    int order = strverscmp(run_typed_id(one), run_typed_id(other));
    return order != 0 ? order : has_better_claim(other, one) - has_better_claim(one, other);
}

/* `steps` are sorted, and `first` moves on through them as the jobs do. */
static struct run_list steps_with_id(struct run_list steps, size_t *first, const struct run *job)
{
    while (*first < steps.count && compare_own_ids(steps.items[*first], job) < 0)
        ++*first;
    if (*first == steps.count || compare_own_ids(steps.items[*first], job) != 0)
        return (struct run_list){0};
    struct run_list own = run_list_group(steps, *first, compare_own_ids);
    *first += own.count;
    return own;
}

/* Joins each job, and keeps those that are in the same whole as the newest. */
static void join_members(const struct job_query *query, struct found_job *found)
{
    job_drop_copies(&found->runs);
    const struct run *newest = choose_run(query, found->runs);
    int64_t earliest_ns =
        run_has(newest, FIELD_SUBMIT) ? job_earliest_end(newest) - MAX_REQUEUE_NS : 0;
    run_list_sort(found->runs, compare_own_ids);
    job_drop_copies(&found->steps);
    run_list_sort(found->steps, compare_own_ids);
    size_t first_step = 0;
    found->members = alloc_zeroed(found->runs.count, sizeof *found->members);
    size_t count = 0;
    for (size_t first = 0; first < found->runs.count;) {
        struct run_list runs = run_list_group(found->runs, first, compare_own_ids);
        first += runs.count;
        struct run_list steps = steps_with_id(found->steps, &first_step, runs.items[0]);
        job_split(runs);
        for (size_t position = 0; position < runs.count;) {
            struct run_list own = job_runs_at(runs, position);
            position += own.count;
            struct job job = job_join(own, steps.count > 0 ? &steps : NULL);
            if (job.steps.count > 0)
                steps =
                    (struct run_list){steps.items + job.steps.count, steps.count - job.steps.count};
            const struct run *member = member_run(&job);
            /* The database also has the jobs from before the ids wrapped. */
            if (run_is_member_of(member, query->id) && run_until(member) >= earliest_ns &&
                run_may_agree(member, newest, FIELD_UID) &&
                run_may_agree(member, newest, FIELD_CLUSTER))
                found->members[count++] = job;
        }
    }
    qsort(found->members, count, sizeof *found->members, compare_members);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 ||
            strcmp(run_typed_id(member_run(&found->members[i])),
                   run_typed_id(member_run(&found->members[found->member_count - 1]))) != 0)
            found->members[found->member_count++] = found->members[i];
    }
}

/* Everywhere */

static void explain_absence(const struct job_query *query, const struct search *search,
                            bool has_scheduler_answered)
{
    struct text places = {0};
    for (size_t i = 0; i < search->root_count; i++)
        text_append_format(&places, "%s%s", i > 0 ? " or " : "", search->roots[i].path);
    if (served_was_used())
        text_append(&places, ", where you see only your own");
    if (query->hosts->count > 0)
        text_append(&places, ", or on the hosts that answered");
    if (has_scheduler_answered)
        text_append(&places, ", and Slurm shows none");
    else if (query->hosts->count == 0)
        text_append(&places, ". If it is running, name its nodes with --hosts");
    message_print("there is no job %s%s in %s", query->id, in_period(query), places.data);
    text_free(&places);
}

/* Its other attempts and nodes. */
static void search_around(struct search search, const struct run *known, struct run_list *runs)
{
    struct period period = {MAX(job_earliest_end(known), 0), INT64_MAX};
    if (known->is_recorded)
        period = (struct period){run_start(known), run_until(known) + 1};
    search.by_own_id = true;
    search_job(&search, run_text(known, FIELD_JOB), period, runs);
}

/* Reads all that the ledger has of the job that the id most likely means, or of the whole. */
static bool search_ledger(const struct job_query *query, const struct search *search,
                          struct found_job *found)
{
    const struct run *known = choose_run(query, found->runs);
    bool is_members_id = member_id_stem(query->id) > 0;
    if (is_members_id)
        search_members(search, query->id, query->period, &found->runs);
    else if (known == NULL)
        search_job(search, query->id, query->period, &found->runs);
    const struct run *chosen = choose_run(query, found->runs);
    if (chosen != NULL && (is_members_id || known != NULL))
        search_around(*search, chosen, &found->runs);
    return chosen != NULL && is_in_whole(query, found->runs, chosen);
}

/* The ledger cannot know of the members that have yet to end, so a whole is always asked about. */
static bool lacks_schedulers_word(const struct job_query *query, struct run_list runs,
                                  bool is_whole)
{
    const struct run *chosen = choose_run(query, runs);
    const struct run *scheduled = chosen != NULL ? latest_scheduler_run(runs, chosen) : NULL;
    return can_ask_scheduler(query, chosen) &&
           (scheduled == NULL || is_whole || may_go_on(scheduled));
}

/* With what the scheduler has just told: the job's steps, and its figures from the nodes. */
static void follow_scheduler(const struct job_query *query, struct found_job *found)
{
    const struct run *scheduled = latest_scheduler_run(found->runs, choose_run(query, found->runs));
    if (scheduled == NULL || !run_has_started(scheduled))
        return;
    if (!query->skips_steps && json_array_size(found->problems) == 0)
        ask_scheduler(query, run_typed_id(scheduled), true, found);
    if (query->hosts->count == 0 && is_recent(scheduled))
        ask_its_nodes(query, scheduled, found);
}

static bool find_anywhere(const struct job_query *query, const struct search *search,
                          struct found_job *found)
{
    find_live_runs(query, found);
    bool is_whole = search_ledger(query, search, found);
    const struct run *in_ledger = choose_run(query, found->runs);
    bool has_answered = lacks_schedulers_word(query, found->runs, is_whole) &&
                        ask_scheduler(query, query->id, false, found);
    const struct run *chosen = choose_run(query, found->runs);
    if (chosen == NULL) {
        explain_absence(query, search, has_answered);
        return false;
    }
    if (is_in_whole(query, found->runs, chosen)) {
        search_members(search, query->id, query->period, &found->runs);
        if (has_several_members(query->id, found->runs)) {
            struct run_list runs = found->runs;
            found->runs = (struct run_list){0};
            search_rest_of_members(search, query->id, &runs);
            add_runs(found, &runs);
            join_members(query, found);
            if (found->member_count > 0)
                return true;
            explain_absence(query, search, has_answered);
            return false;
        }
    }
    if (in_ledger == NULL || compare_own_ids(chosen, in_ledger) != 0)
        search_around(*search, chosen, &found->runs);
    if (has_answered)
        follow_scheduler(query, found);
    return join_chosen(query, found, query->skips_steps ? NULL : search);
}

bool find_job(const struct job_query *query, struct found_job *found)
{
    if (query->archive != NULL)
        return find_in_archive(query, found);
    struct search search = search_of(query, &found->warnings);
    bool is_found = find_anywhere(query, &search, found);
    free(search.roots);
    return is_found;
}

/* The caller frees it. Null if it has expired, or there never was one. */
static char *locate_archive(const struct search *search, const struct run *run)
{
    static const char *const suffixes[] = {".meta.xz", ".meta",     ".index",   ".0",
                                           ".0.xz",    ".index.gz", ".index.xz"};
    for (size_t root = 0; root < search->root_count && run_has(run, FIELD_ARCHIVE); root++) {
        bool may_be_its = !run->is_recorded || run->ledger == search->roots[root].ledger;
        for (size_t i = 0; may_be_its && i < COUNT_OF(suffixes); i++) {
            char *path = alloc_format("%s/%s%s", search->roots[root].path,
                                      run_text(run, FIELD_ARCHIVE), suffixes[i]);
            int error = access(path, F_OK) == 0 ? 0 : errno;
            path[strlen(path) - strlen(suffixes[i])] = '\0';
            /* Any other error is left for whoever opens it to report. */
            if (error == 0 || (error == EACCES && served_copy_archive(path) != -ENOENT))
                return path;
            free(path);
            if (error == EACCES)
                break;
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

void find_add_ledger_problems(struct found_job *found, bool lacks_records)
{
    struct warnings *warnings = &found->warnings;
    warnings_finish(warnings);
    for (size_t i = 0; i < warnings->count; i++) {
        const struct warning *warning = &warnings->items[i];
        if ((lacks_records || warning->kind == WARNING_DAMAGED) &&
            (i == 0 || strcmp(warning->text, warning[-1].text) != 0))
            array_add_text(found->problems, "%s", warning->text);
    }
}

void find_print_problems(const struct found_job *found, bool in_full)
{
    const json_t *problems = found->problems;
    size_t count = json_array_size(problems);
    size_t shown = in_full || count <= MAX_PROBLEMS_SHOWN ? count : MAX_PROBLEMS_SHOWN - 1;
    for (size_t i = 0; i < shown; i++)
        message_print("%s", json_string_value(json_array_get(problems, i)));
    if (shown < count)
        message_print("and %zu more problems, which --format json lists", count - shown);
}

void found_job_free(struct found_job *found)
{
    json_decref(found->problems);
    free(found->members);
    run_list_free(&found->runs);
    run_list_free(&found->steps);
    warnings_free(&found->warnings);
}

bool find_is_delivered(const struct job_query *query)
{
    struct found_job found = {0};
    struct search search = search_of(query, &found.warnings);
    search_job(&search, query->id, query->period, &found.runs);
    bool is_delivered = join_chosen(query, &found, NULL);
    if (is_delivered) {
        struct attempt last = job_last_attempt(&found.job);
        is_delivered = !attempt_is_unrecorded(last) && !attempt_lacks_nodes(last.runs);
    }
    free(search.roots);
    found_job_free(&found);
    return is_delivered;
}
