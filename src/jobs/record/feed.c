#include "jobs/record/feed.h"

#include "common/alloc.h"

static const struct wanted sign_of_life = {AGENT_METRIC("node.mode")};

void feed_init(struct feed *feed, struct recorder *recorder, const char *host)
{
    *feed = (struct feed){recorder};
    source_init(&feed->source, host, &sign_of_life, 1);
}

void feed_free(struct feed *feed)
{
    recorder_release(feed->recorder, &feed->catalog);
    catalog_free(&feed->catalog);
    source_free(&feed->source);
    free(feed->ids);
}

static void disconnect(struct feed *feed)
{
    feed_free(feed);
    feed_init(feed, feed->recorder, feed->source.host);
}

static void fail(struct feed *feed, char *problem)
{
    bool has_pmcd = feed->source.state != SOURCE_NO_PMCD && feed->source.state != SOURCE_DENIED;
    recorder_interrupt(feed->recorder, has_pmcd ? "agent" : "pmcd");
    problems_set(feed->recorder->problems, TROUBLE_SOURCE, problem);
    disconnect(feed);
}

/* Returns a PCP error, or 0. */
static int choose_metrics(struct feed *feed)
{
    struct catalog *catalog = &feed->catalog;
    int status = catalog_read(catalog, &feed->recorder->config->metrics);
    if (status < 0 || catalog_units(catalog, SCOPE_JOB) == NULL)
        return status < 0 ? status : PM_ERR_NOAGENT;
    feed->ids = alloc_zeroed(catalog->count, sizeof *feed->ids);
    for (size_t i = 0; i < catalog->count; i++)
        feed->ids[i] = catalog->metrics[i].description.pmid;

    const struct metric *cgroups = catalog_find_fact(catalog, SCOPE_UNARCHIVED, FACT_CPUS_IN_ROOT);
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
    struct snapshot snapshot;
    if (!source_fetch(&feed->source, 1, &snapshot)) {
        fail(feed, source_failure(&feed->source));
        return false;
    }
    snapshot_free(&snapshot);
    int status = choose_metrics(feed);
    if (status < 0) {
        fail(feed, explain(status));
        return false;
    }
    const struct text *refusals = &feed->catalog.refusals;
    problems_set(feed->recorder->problems, TROUBLE_METRICS,
                 refusals->length > 0 ? alloc_string(refusals->data) : NULL);
    return true;
}

/* Returns pmcd's flags, or an error after telling the recorder whose it is. */
static int fetch(struct feed *feed, pmResult **result)
{
    int status = pmFetch((int)feed->catalog.count, feed->ids, result);
    if (status < 0) {
        recorder_interrupt(feed->recorder, "pmcd");
        return status;
    }
    pmValueSet *const *sets = (*result)->vset;
    size_t position = catalog_find_fact(&feed->catalog, SCOPE_JOB, FACT_ID)->position;
    if ((size_t)(*result)->numpmid != feed->catalog.count)
        status = PM_ERR_IPC;
    else if (sets[position]->numval < 0)
        status = sets[position]->numval;
    /* Ids of metrics and instances may now mean something else. */
    else if ((status & PMCD_AGENT_CHANGE) != 0)
        status = PM_ERR_AGAIN;
    if (status < 0) {
        recorder_interrupt(feed->recorder, "agent");
        pmFreeResult(*result);
    }
    return status;
}

pmResult *feed_fetch(struct feed *feed)
{
    pmResult *result = NULL;
    int status = PM_ERR_NOTCONN;
    if (feed->ids != NULL) {
        status = fetch(feed, &result);
        if (status < 0) {
            disconnect(feed);
        } else if ((status & PMCD_NAMES_CHANGE) != 0 && feed->catalog.refusals.length > 0) {
            /* A metric that the site asked for may have come into being. */
            pmFreeResult(result);
            disconnect(feed);
        }
    }
    if (feed->ids == NULL) {
        if (!connect_anew(feed))
            return NULL;
        status = fetch(feed, &result);
    }
    if (status < 0) {
        fail(feed, explain(status));
        return NULL;
    }
    problems_set(feed->recorder->problems, TROUBLE_SOURCE, NULL);
    catalog_learn(&feed->catalog, result);
    return result;
}
