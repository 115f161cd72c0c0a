#include "jobs/report/find.h"

#include "common/alloc.h"
#include "jobs/cli/command.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/search.h"
#include "jobs/output/writer.h"
#include "jobs/report/attempts.h"
#include "jobs/report/facts.h"
#include "jobs/report/fields.h"
#include "jobs/report/live.h"
#include "jobs/report/replay.h"
#include "jobs/report/totals.h"

#include <sys/param.h>

enum { MAX_IDS_LISTED = 8 };

struct roots {
    const char *paths[3]; /* ends with null */
};

/* The spool comes first: it is local, and has what is not yet delivered. */
static struct roots roots_of(const struct quest *quest)
{
    if (quest->ledger != NULL)
        return (struct roots){{quest->ledger}};
    return (struct roots){{quest->config->spool, quest->config->central}};
}

static bool settle(struct runs *runs, const json_t *newest)
{
    runs_keep_kin(runs, newest);
    if (json_array_size(runs->hosts) == 0)
        return false;
    attempts_number(runs->hosts, runs->steps);
    return true;
}

/* False, after a message, if there are several. */
static bool has_one_id(const struct quest *quest, const struct runs *runs)
{
    json_t *ids = object_new();
    struct text list = {0};
    for (size_t i = 0; i < json_array_size(runs->hosts); i++) {
        const json_t *run = json_array_get(runs->hosts, i);
        const char *id = member_text(run, "job");
        if (id == NULL || !run_is_in(run, quest->period) || json_object_get(ids, id) != NULL)
            continue;
        json_object_set_new(ids, id, json_true());
        if (json_object_size(ids) <= MAX_IDS_LISTED)
            text_append_format(&list, "%s%s", list.length > 0 ? ", " : "", id);
    }
    size_t count = json_object_size(ids);
    if (count > 1)
        command_message("%s holds %zu jobs; name one: %s%s", quest->archive, count, list.data,
                        count > MAX_IDS_LISTED ? ", ..." : "");
    text_free(&list);
    json_decref(ids);
    return count <= 1;
}

static const char *in_period(const struct quest *quest)
{
    return quest->period.since_ns > 0 || quest->period.until_ns < INT64_MAX ? " in that period"
                                                                            : "";
}

static bool find_in_archive(const struct quest *quest, struct runs *runs, json_t *problems)
{
    replay_job(quest->archive, quest->id, quest->period, runs, problems);
    if (quest->id == NULL && !has_one_id(quest, runs))
        return false;
    if (settle(runs, runs_newest(runs, quest->id, quest->period)))
        return true;
    if (json_array_size(problems) == 0)
        command_message("%s holds no job%s%s%s", quest->archive, quest->id != NULL ? " " : "",
                        quest->id != NULL ? quest->id : "", in_period(quest));
    return false;
}

static void add_found(struct runs *runs, json_t *records)
{
    runs_add_all(runs, records);
    json_decref(records);
}

/* Its earlier attempts, the nodes on which it has ended, and the steps that have. */
static void add_past(const struct quest *quest, const struct runs *live, const json_t *newest,
                     struct runs *runs)
{
    struct roots roots = roots_of(quest);
    int64_t reach_ns = member_integer(newest, "attempt") == 1 ? DAY : LONGEST_REQUEUE_NS;
    add_found(runs,
              search_job(&(struct search){roots.paths, member_text(newest, "job"),
                                          MAX(facts_start_ns(newest) - reach_ns, 0), INT64_MAX}));
    json_t *so_far = alloc_checked(json_deep_copy(live->hosts));
    for (size_t i = 0; i < json_array_size(so_far); i++) {
        json_t *run = json_array_get(so_far, i);
        object_set_time(run, "end", facts_until_ns(run));
    }
    add_found(runs, search_steps(roots.paths, so_far));
    json_decref(so_far);
}

static void explain_absence(const struct quest *quest)
{
    struct roots roots = roots_of(quest);
    bool several = roots.paths[1] != NULL;
    command_message("there is no job %s%s in %s%s%s%s", quest->id, in_period(quest), roots.paths[0],
                    several ? " or " : "", several ? roots.paths[1] : "",
                    quest->hosts->count > 0 ? ", or on the hosts that answered"
                                            : ". If it is running, name its nodes with --hosts");
}

/* The ledger's runs are added first, since they are final. */
static bool find_anywhere(const struct quest *quest, struct runs *runs, json_t *problems)
{
    struct runs live = runs_new();
    if (quest->hosts->count > 0)
        live_ask_hosts(quest, &live, problems);
    else if (quest->ledger == NULL)
        live_ask_this_node(quest, &live);
    runs_keep_kin(&live, runs_newest(&live, quest->id, (struct period){0, INT64_MAX}));

    const json_t *newest = runs_newest(&live, NULL, quest->period);
    struct roots roots = roots_of(quest);
    if (newest != NULL)
        add_past(quest, &live, newest, runs);
    else
        add_found(runs, search_job(&(struct search){roots.paths, quest->id, quest->period.since_ns,
                                                    quest->period.until_ns}));
    for (size_t i = 0; i < json_array_size(live.hosts); i++) {
        json_t *run = json_array_get(live.hosts, i);
        facts_take_details(runs_add(runs, run), run);
    }
    runs_add_all(runs, live.steps);
    runs_free(&live);

    if (settle(runs, runs_newest(runs, NULL, quest->period)))
        return true;
    explain_absence(quest);
    return false;
}

bool find_job(const struct quest *quest, struct runs *runs, json_t *problems)
{
    return quest->archive != NULL ? find_in_archive(quest, runs, problems)
                                  : find_anywhere(quest, runs, problems);
}

/* The caller frees it. Null if it has expired, or there never was one. */
static char *locate_archive(const struct quest *quest, const char *relative)
{
    static const char *const suffixes[] = {".meta", ".meta.xz", ".0", ".index"};
    struct roots roots = roots_of(quest);
    for (const char *const *root = roots.paths; *root != NULL; root++) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            char *path = alloc_format("%s/%s%s", *root, relative, suffixes[i]);
            if (access(path, F_OK) == 0 || errno == EACCES) {
                path[strlen(path) - strlen(suffixes[i])] = '\0';
                return path;
            }
            free(path);
        }
    }
    return NULL;
}

void find_details(const struct quest *quest, struct runs *runs, json_t *problems)
{
    for (size_t i = 0; quest->archive == NULL && i < json_array_size(runs->hosts); i++) {
        json_t *run = json_array_get(runs->hosts, i);
        const char *relative = member_text(run, "archive");
        char *path = relative != NULL ? locate_archive(quest, relative) : NULL;
        json_object_del(run, "instance");
        if (json_object_set_new(run, "archive", path != NULL ? json_string(path) : NULL) == 0)
            replay_details(run, problems);
        if (member_text(run, "instance") == NULL)
            json_object_del(run, "archive");
        free(path);
    }
}

bool find_is_delivered(const struct quest *quest)
{
    struct runs runs = runs_new();
    struct roots roots = roots_of(quest);
    add_found(&runs, search_job(&(struct search){roots.paths, quest->id, quest->period.since_ns,
                                                 quest->period.until_ns}));
    bool delivered = settle(&runs, runs_newest(&runs, NULL, quest->period));
    if (delivered) {
        json_t *last = facts_last_hosts(runs.hosts);
        json_t *whole = object_new();
        totals_set_allocation(whole, last);
        delivered = member_integer(whole, "nodes_reported") >=
                    member_integer(array_highest(last, "nodes"), "nodes");
        json_decref(whole);
        json_decref(last);
    }
    runs_free(&runs);
    return delivered;
}
