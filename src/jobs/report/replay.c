#include "jobs/report/replay.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/report/archives.h"
#include "jobs/report/collection.h"
#include "jobs/report/fields.h"
#include "jobs/report/metrics.h"

enum { RECORDS_BETWEEN_CHECKS = 64 };

struct replay {
    json_t *problems;
    const char *id;
    struct period period;
    int64_t last_needed_ns; /* UNKNOWN to read the whole job */
    pmDesc descriptions[MAX_METRICS];
    pmID ids[MAX_METRICS];
    int id_count;
    bool has_enough;
    bool damaged;
};

static bool describe(const struct wanted *wanted, pmDesc *description)
{
    const char *name = wanted->name;
    pmID id = PM_ID_NULL;
    if (pmLookupName(1, &name, &id) < 0 || pmLookupDesc(id, description) < 0)
        return false;
    if (wanted->only_instance == NULL)
        return true;
    int instance = pmLookupInDomArchive(description->indom, wanted->only_instance);
    return instance >= 0 && pmDelProfile(description->indom, 0, NULL) >= 0 &&
           pmAddProfile(description->indom, 1, &instance) >= 0;
}

/* Returns whether the archive has anything on jobs. */
static bool describe_all(struct replay *replay)
{
    bool has_jobs = false;
    replay->id_count = 0;
    for (size_t i = 0; i < metrics_count(); i++) {
        pmDesc *description = &replay->descriptions[i];
        if (!describe(&metrics_wanted()[i], description)) {
            description->pmid = PM_ID_NULL;
            continue;
        }
        replay->ids[replay->id_count++] = description->pmid;
        has_jobs |= metrics_tree(i) == TREE_JOB;
    }
    return has_jobs;
}

static int fetch(struct replay *replay, struct fetch_result *fetched)
{
    pmResult *result = NULL;
    int status = pmFetch(replay->id_count, replay->ids, &result);
    if (status < 0)
        return status;
    *fetched = (struct fetch_result){
        .result = result,
        .series = alloc_zeroed(metrics_count(), sizeof *fetched->series),
        .series_count = metrics_count(),
        .time_ns = result->timestamp.tv_sec * SECOND + result->timestamp.tv_usec * MICROSECOND};
    pmValueSet **sets = result->vset;
    for (size_t i = 0, next = 0; i < metrics_count() && next < (size_t)result->numpmid; i++) {
        if (replay->descriptions[i].pmid != PM_ID_NULL)
            fetched->series[i] = (struct metric_values){sets[next++], replay->descriptions[i].type,
                                                        replay->descriptions[i].units};
    }
    fetch_result_sort(fetched);
    return 0;
}

static bool has_enough(const struct replay *replay, const struct collection *collection,
                       int64_t time_ns, size_t records)
{
    if (replay->last_needed_ns != UNKNOWN)
        return time_ns < replay->last_needed_ns && collection_has_figures(collection);
    return replay->id != NULL && records % RECORDS_BETWEEN_CHECKS == 0 &&
           collection_has_origin(collection, replay->id, replay->period, time_ns + MINUTE);
}

static int read_backwards(struct replay *replay, struct collection *collection)
{
    struct timeval end = {0};
    int status = pmGetArchiveEnd(&end);
    /* Version 3 archives have nanoseconds. */
    timeradd(&end, &(struct timeval){.tv_usec = 1}, &end);
    if (status >= 0)
        status = pmSetMode(PM_MODE_BACK, &end, 0);
    for (size_t records = 1; status >= 0 && !replay->has_enough; records++) {
        struct fetch_result fetched = {0};
        status = fetch(replay, &fetched);
        if (status < 0)
            break;
        collection_add(collection, &fetched, replay->descriptions);
        replay->has_enough = has_enough(replay, collection, fetched.time_ns, records);
        fetch_result_free(&fetched);
    }
    return status == PM_ERR_EOL ? 0 : status;
}

static void note_error(const struct replay *replay, const char *path, const char *part, int error)
{
    char cause[PM_MAXERRMSGLEN];
    array_add_text(replay->problems, "cannot read %sthe archive %s: %s", part, path,
                   compat_archive_error(error, cause));
}

static void read_archive(struct replay *replay, const char *path, struct collection *collection)
{
    int context = compat_open_archive(path);
    if (context < 0) {
        note_error(replay, path, "", context);
        return;
    }
    pmLogLabel label = {0};
    pmGetArchiveLabel(&label);
    label.ll_hostname[sizeof label.ll_hostname - 1] = '\0';
    collection_begin(collection, label.ll_hostname);
    int status = describe_all(replay) ? read_backwards(replay, collection) : 0;
    if (status < 0) {
        note_error(replay, path, "all of ", status);
        replay->damaged = true;
    }
    pmDestroyContext(context);
}

static void read_host(struct replay replay, const json_t *host, struct runs *runs)
{
    const json_t *archives = json_object_get(host, "archives");
    struct collection *collection = collection_new();
    for (size_t i = 0; i < json_array_size(archives) && !replay.has_enough; i++)
        read_archive(&replay, member_text(json_array_get(archives, i), "path"), collection);

    size_t first = json_array_size(runs->hosts);
    collection_finish(collection, replay.id, runs);
    collection_free(collection);
    for (size_t i = first; i < json_array_size(runs->hosts); i++) {
        json_t *run = json_array_get(runs->hosts, i);
        json_object_set_new(run, "archive", json_string(member_text(host, "path")));
        if (replay.damaged)
            json_object_set_new(run, "complete", json_false());
    }
}

void replay_job(const char *name, const char *id, struct period period, struct runs *runs,
                json_t *problems)
{
    json_t *hosts = archives_list(name);
    for (size_t i = 0; i < json_array_size(hosts); i++)
        read_host((struct replay){problems, id, period, UNKNOWN}, json_array_get(hosts, i), runs);
    if (json_array_size(hosts) == 0)
        array_add_text(problems, "%s holds no archive", name);
    json_decref(hosts);
}

void replay_details(json_t *run, json_t *problems)
{
    const char *path = member_text(run, "archive");
    struct replay replay = {problems, .last_needed_ns = facts_until_ns(run) - MILLISECOND};
    struct collection *collection = collection_new();
    struct runs found = runs_new();
    read_archive(&replay, path, collection);
    collection_finish(collection, NULL, &found);
    collection_free(collection);

    const json_t *job = json_array_get(found.hosts, 0);
    member_copy(run, job, "instance");
    if (job != NULL && member_is_true(run, "complete") &&
        facts_until_ns(job) < facts_until_ns(run) - SECOND)
        array_add_text(problems, "the archive %s stops before the job's end", path);
    else
        facts_take_details(run, job);
    runs_free(&found);
}
