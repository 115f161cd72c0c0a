#include "jobs/report/live.h"

#include "common/alloc.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/sieve.h"
#include "jobs/output/writer.h"
#include "jobs/record/recorder.h"
#include "jobs/report/collection.h"
#include "jobs/report/fields.h"
#include "jobs/report/metrics.h"
#include "jobs/report/replay.h"

#include <glob.h>
#include <sys/stat.h>

#define TIMEOUT_NS (5 * SECOND)
/* An archive that has not been written for this long is not growing. */
#define LONGEST_PAUSE_NS (10 * MINUTE)

static void name_archive(json_t *run)
{
    const char *job = member_text(run, "job");
    const char *host = member_text(run, "host");
    if (job == NULL || host == NULL || facts_start_ns(run) < 0)
        return;
    char *relative = ledger_archive(job, host, facts_start_ns(run));
    object_set_text(run, "archive", relative);
    free(relative);
}

/* The recorder files them under the site's name for the cluster. */
static void name_cluster(const struct quest *quest, const struct runs *runs)
{
    for (size_t i = 0; i < json_array_size(runs->hosts); i++)
        object_set_text(json_array_get(runs->hosts, i), "cluster", quest->config->cluster);
    for (size_t i = 0; i < json_array_size(runs->steps); i++)
        json_object_del(json_array_get(runs->steps, i), "cluster");
}

static void ask(const struct hosts *hosts, struct runs *runs, json_t *problems)
{
    struct host_answer *answers = hosts_fetch(hosts, metrics_wanted(), metrics_count(), TIMEOUT_NS);
    for (size_t i = 0; i < hosts->count; i++) {
        if (answers[i].failure != NULL) {
            array_add_text(problems, "%s", answers[i].failure);
            continue;
        }
        struct collection *collection = collection_new();
        collection_begin(collection, hosts->items[i].name);
        collection_add(collection, &answers[i].fetched, NULL);
        /* A node on which no task has run does not know the job by its array's id. */
        collection_finish(collection, NULL, runs);
        collection_free(collection);
    }
    hosts_free_answers(answers, hosts->count);
    for (size_t i = 0; i < json_array_size(runs->hosts); i++)
        name_archive(json_array_get(runs->hosts, i));
}

void live_ask_hosts(const struct quest *quest, struct runs *runs, json_t *problems)
{
    ask(quest->hosts, runs, problems);
    name_cluster(quest, runs);
}

static bool is_growing(const char *volume)
{
    struct stat status;
    return stat(volume, &status) == 0 &&
           clock_wall() - status.st_mtim.tv_sec * SECOND < LONGEST_PAUSE_NS;
}

struct alias {
    const char *typed;
    char *folder;
};

static bool match_array(void *context, const struct ledger_line *line)
{
    struct alias *alias = context;
    json_t *job = ledger_line_parse(line);
    if (member_text(job, "id") != NULL && sieve_is_named(member_text(job, "array"), alias->typed))
        alias->folder = ledger_name(member_text(job, "id"));
    json_decref(job);
    return alias->folder == NULL;
}

/* Folders have raw ids. The recorder's checkpoint gives that of an array's element. */
static char *name_folder(const struct quest *quest)
{
    struct alias alias = {quest->id};
    struct directory spool;
    if (directory_open(&spool, quest->config->spool, quest->config) == 0) {
        day_file_read(&spool, DAEMON_CHECKPOINT, &(int64_t){0}, INT64_MAX, match_array, &alias);
        directory_close(&spool);
    }
    return alias.folder != NULL ? alias.folder : ledger_name(quest->id);
}

static void read_spool(const struct quest *quest, struct runs *runs)
{
    char *folder = name_folder(quest);
    struct text pattern = {0};
    for (const char *at = quest->config->spool; *at != '\0'; at++)
        text_append_format(&pattern, "%s%c", strchr("*?[\\", *at) != NULL ? "\\" : "", *at);
    text_append_format(&pattern, "/[0-9]*/*/*/%s/*/*.0", folder);
    glob_t volumes = {0};
    bool found = glob(pattern.data, 0, NULL, &volumes) == 0;
    for (size_t i = 0; found && i < volumes.gl_pathc; i++) {
        char *path = volumes.gl_pathv[i];
        if (!is_growing(path))
            continue;
        *strrchr(path, '.') = '\0';
        /* It may be only just begun. The ledger's own are read again later. */
        replay_job(path, quest->id, quest->period, runs, NULL);
    }
    globfree(&volumes);
    text_free(&pattern);
    free(folder);
}

void live_ask_this_node(const struct quest *quest, struct runs *runs)
{
    struct hosts local = {0};
    json_t *failures = array_new();
    hosts_add(&local, PMCD_LOCAL_HOST);
    ask(&local, runs, failures);
    if (json_array_size(failures) > 0) {
        read_spool(quest, runs);
        for (size_t i = 0; i < json_array_size(runs->hosts); i++)
            name_archive(json_array_get(runs->hosts, i));
    }
    name_cluster(quest, runs);
    json_decref(failures);
    hosts_free(&local);
}
