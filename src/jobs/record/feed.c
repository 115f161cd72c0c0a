#include "jobs/record/feed.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/privacy.h"
#include "common/scan.h"

static const struct wanted agent_metrics[AGENT_METRIC_COUNT] = {
    [AGENT_MODE] = {AGENT_METRIC("node.mode")},
    [AGENT_LINGER] = {AGENT_METRIC("agent.config.linger")},
    [AGENT_PID] = {AGENT_METRIC("agent.pid")},
    [AGENT_OUTAGES] = {AGENT_METRIC("agent.outages")},
    [AGENT_DROPPED] = {AGENT_METRIC("agent.dropped_until")},
    [AGENT_PRIVACY] = {AGENT_METRIC("node.privacy")},
};

/*
 * pmcd keeps every other client waiting while an agent answers. So with very many jobs and steps
 * a sample takes a request for each of these, which need different files. Ends come first, so
 * that the figures which follow are final.
 */
enum { MANY_RUNS = 1500 };
static const char *const parts[] = {
    "info.", "cpu.", "memory.", "", "memory.oom_kills", "memory.limit_hits"};
enum { REQUEST_COUNT = 2 * COUNT_OF(parts) + 1 };
/* Another client needs several round trips, and must not wait behind a request for each. */
#define PAUSE_NS (50 * MILLISECOND)

static size_t request_of(const struct metric *metric)
{
    const char *leaf = metric->name;
    bool is_step = scan_literal(&leaf, AGENT_METRIC("step."));
    if (!is_step && !scan_literal(&leaf, AGENT_METRIC("job.")))
        return REQUEST_COUNT - 1;
    /* These must add up to cpu.usage. */
    if (scan_literal(&leaf, "percpu."))
        leaf = "cpu.";
    size_t best = COUNT_OF(parts);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strncmp(leaf, parts[i], strlen(parts[i])) == 0 &&
            (best == COUNT_OF(parts) || strlen(parts[i]) > strlen(parts[best])))
            best = i;
    }
    return 2 * best + is_step;
}

void feed_init(struct feed *feed, struct recorder *recorder, const char *host)
{
    *feed = (struct feed){recorder, .agent_fd = -1};
    pmcd_client_init(&feed->client, host, agent_metrics, AGENT_METRIC_COUNT);
}

void feed_free_results(struct feed *feed)
{
    while (feed->result_count > 0)
        pmFreeResult(feed->results[--feed->result_count]);
}

void feed_free(struct feed *feed)
{
    feed_free_results(feed);
    recorder_release(feed->recorder, &feed->catalog);
    catalog_free(&feed->catalog);
    pmcd_client_free(&feed->client);
    free(feed->ids);
    free(feed->results);
    if (feed->agent_fd >= 0)
        close(feed->agent_fd);
}

static void disconnect(struct feed *feed)
{
    feed_free(feed);
    feed_init(feed, feed->recorder, feed->client.host);
}

static void fail(struct feed *feed, char *problem)
{
    bool has_pmcd = feed->client.state != PMCD_UNREACHABLE && feed->client.state != PMCD_DENIED;
    recorder_interrupt(feed->recorder, has_pmcd ? "agent" : "pmcd");
    problems_set(feed->recorder->problems, PROBLEM_SOURCE, problem);
    disconnect(feed);
}

static size_t count_instances(const struct catalog *catalog, enum scope scope)
{
    const struct domain *domain = catalog_run_domain(catalog, scope);
    int *ids = NULL;
    char **names = NULL;
    int count = domain != NULL ? pmGetInDom(domain->instances.indom, &ids, &names) : 0;
    if (count <= 0)
        return 0;
    free(ids);
    free(names);
    return (size_t)count;
}

/* Returns a PCP error, or 0. */
static int choose_metrics(struct feed *feed)
{
    struct catalog *catalog = &feed->catalog;
    int status = catalog_read(catalog, &feed->recorder->config->metrics);
    if (status < 0 || catalog_run_domain(catalog, SCOPE_JOB) == NULL)
        return status < 0 ? status : PM_ERR_NOAGENT;
    feed->ids = alloc_zeroed(catalog->count + AGENT_METRIC_COUNT, sizeof *feed->ids);
    feed->results = alloc_zeroed(REQUEST_COUNT, sizeof(pmResult *));
    for (size_t i = 0; i < catalog->count; i++)
        feed->ids[feed->id_count++] = catalog->metrics[i].description.pmid;
    for (size_t i = AGENT_OUTAGES; i < AGENT_METRIC_COUNT; i++) {
        pmID id = feed->client.descriptions[i].pmid;
        if (id != PM_ID_NULL && catalog_find(catalog, id) == NULL)
            feed->ids[feed->id_count++] = id;
    }
    feed->run_count = count_instances(catalog, SCOPE_JOB) + count_instances(catalog, SCOPE_STEP);

    const struct metric *cgroups =
        catalog_find_field(catalog, SCOPE_UNARCHIVED, FIELD_CPUS_IN_ROOT);
    if (cgroups != NULL) {
        pmInDom indom = cgroups->description.indom;
        catalog->root_cgroup = pmLookupInDom(indom, "/");
        pmDelProfile(indom, 0, NULL);
        if (catalog->root_cgroup >= 0)
            pmAddProfile(indom, 1, &catalog->root_cgroup);
    }
    return 0;
}

static char *explain(int error)
{
    char cause[PM_MAXERRMSGLEN];
    return alloc_format("cannot fetch from the linux_cgroups agent: %s",
                        pmErrStr_r(error, cause, sizeof cause));
}

static bool connect_anew(struct feed *feed)
{
    struct fetch_result fetched;
    if (!pmcd_client_fetch(&feed->client, AGENT_PID + 1, &fetched)) {
        fail(feed, pmcd_client_error(&feed->client));
        return false;
    }
    struct metric_values *linger = &fetched.series[AGENT_LINGER];
    feed->linger_ns = fetch_result_count(&fetched, AGENT_LINGER) > 0
                          ? metric_values_ns(linger, linger->values->vlist)
                          : UNKNOWN;
    int64_t pid = fetch_result_integer(&fetched, AGENT_PID, SINGULAR);
    if (pid > 0 && pmcd_client_is_local(&feed->client))
        feed->agent_fd = file_open_pidfd((uint32_t)pid);
    fetch_result_free(&fetched);
    int status = choose_metrics(feed);
    if (status < 0) {
        fail(feed, explain(status));
        return false;
    }
    const struct text *errors = &feed->catalog.errors;
    problems_set(feed->recorder->problems, PROBLEM_METRICS,
                 errors->length > 0 ? alloc_string(errors->data) : NULL);
    return true;
}

/* Null unless the sample has a value of it. */
static const pmValue *find_value(const struct feed *feed, enum agent_metric metric,
                                 struct metric_values *values)
{
    const pmDesc *description = &feed->client.descriptions[metric];
    for (size_t i = 0; i < feed->result_count; i++) {
        pmValueSet **sets = feed->results[i]->vset;
        for (int j = 0; j < feed->results[i]->numpmid; j++) {
            *values = (struct metric_values){sets[j], description->type, description->units};
            if (sets[j]->pmid == description->pmid && sets[j]->numval > 0)
                return sets[j]->vlist;
        }
    }
    return NULL;
}

static void note_losses(struct feed *feed)
{
    struct metric_values values;
    const pmValue *value = find_value(feed, AGENT_OUTAGES, &values);
    feed->losses.outages = value != NULL ? metric_values_string(&values, value) : NULL;
    value = find_value(feed, AGENT_DROPPED, &values);
    feed->losses.dropped_ns = value != NULL ? metric_values_ns(&values, value) : 0;
}

static void note_privacy(struct feed *feed)
{
    struct metric_values values;
    const pmValue *value = find_value(feed, AGENT_PRIVACY, &values);
    const char *privacy = value != NULL ? metric_values_string(&values, value) : NULL;
    feed->is_private = privacy != NULL && strcmp(privacy, PRIVACY_NONE) != 0;
}

/* Returns pmcd's flags, or an error after telling the recorder whose it is. */
static int request(struct feed *feed, pmID *ids, size_t count)
{
    pmResult *result = NULL;
    int status = pmFetch((int)count, ids, &result);
    if (status < 0) {
        recorder_interrupt(feed->recorder, "pmcd");
        return status;
    }
    feed->results[feed->result_count++] = result;
    if ((size_t)result->numpmid != count)
        status = PM_ERR_IPC;
    pmValueSet *const *sets = result->vset;
    pmID job_id = catalog_find_field(&feed->catalog, SCOPE_JOB, FIELD_ID)->description.pmid;
    for (size_t i = 0; status >= 0 && i < count; i++) {
        if (ids[i] == job_id && sets[i]->numval < 0)
            status = sets[i]->numval;
    }
    /* Ids of metrics and instances may now mean something else. */
    if (status >= 0 && (status & PMCD_AGENT_CHANGE) != 0)
        status = PM_ERR_AGAIN;
    if (status < 0)
        recorder_interrupt(feed->recorder, "agent");
    return status;
}

/* Likewise. */
static int fetch(struct feed *feed)
{
    if (feed->run_count <= MANY_RUNS)
        return request(feed, feed->ids, feed->id_count);
    pmID *ids = alloc_zeroed(feed->id_count, sizeof *ids);
    int flags = 0;
    for (size_t turn = 0; turn < REQUEST_COUNT && flags >= 0; turn++) {
        size_t count = 0;
        for (size_t i = 0; i < feed->id_count; i++) {
            if (turn == (i < feed->catalog.count ? request_of(&feed->catalog.metrics[i])
                                                 : REQUEST_COUNT - 1))
                ids[count++] = feed->ids[i];
        }
        clock_sleep(turn > 0 ? PAUSE_NS : 0);
        int status = count > 0 ? request(feed, ids, count) : 0;
        flags = status < 0 ? status : flags | status;
    }
    free(ids);
    return flags;
}

bool feed_fetch(struct feed *feed)
{
    int status = PM_ERR_NOTCONN;
    if (feed->ids != NULL) {
        status = fetch(feed);
        /* With new names, a metric that the site asked for may have come into being. */
        if (status < 0 || ((status & PMCD_NAMES_CHANGE) != 0 && feed->catalog.errors.length > 0))
            disconnect(feed);
    }
    if (feed->ids == NULL) {
        if (!connect_anew(feed))
            return false;
        status = fetch(feed);
    }
    if (status < 0) {
        fail(feed, explain(status));
        return false;
    }
    problems_set(feed->recorder->problems, PROBLEM_SOURCE, NULL);
    for (size_t i = 0; i < feed->result_count; i++)
        catalog_learn(&feed->catalog, feed->results[i]);
    note_losses(feed);
    note_privacy(feed);
    feed->run_count = 0;
    for (enum scope scope = SCOPE_JOB; scope <= SCOPE_STEP; scope++) {
        const struct domain *domain = catalog_run_domain(&feed->catalog, scope);
        feed->run_count += domain != NULL ? domain->instances.count : 0;
    }
    return true;
}
