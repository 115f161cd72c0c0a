#include "jobs/pcp/pmcd_client.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <sys/param.h>

void pmcd_client_init(struct pmcd_client *client, const char *host, const struct wanted *wanted,
                      size_t count)
{
    *client = (struct pmcd_client){.host = host, .context = -1};
    pmcd_client_want(client, wanted, count);
}

void pmcd_client_want(struct pmcd_client *client, const struct wanted *wanted, size_t count)
{
    client->wanted = wanted;
    client->wanted_count = count;
    free(client->descriptions);
    client->descriptions = alloc_zeroed(count, sizeof(pmDesc));
}

static void disconnect(struct pmcd_client *client)
{
    if (client->context >= 0)
        pmDestroyContext(client->context);
    client->context = -1;
}

void pmcd_client_free(struct pmcd_client *client)
{
    disconnect(client);
    free(client->descriptions);
}

static bool fail(struct pmcd_client *client, enum pmcd_state state, int error)
{
    if (error == PM_ERR_PERMISSION || error == PM_ERR_CONNLIMIT)
        state = PMCD_DENIED;
    else if (error == PM_ERR_AGAIN || error == PM_ERR_PMDANOTREADY)
        state = PMCD_AGENT_BUSY;
    client->state = state;
    client->error = error;
    disconnect(client);
    return false;
}

static bool fail_on_agent(struct pmcd_client *client, int error)
{
    return fail(client, error == PM_ERR_NAME ? PMCD_AGENT_ABSENT : PMCD_AGENT_DEAD, error);
}

static int keep_one_instance(pmInDom indom, const char *name)
{
    int instance = pmLookupInDom(indom, name);
    int status = instance < 0 ? instance : pmDelProfile(indom, 0, NULL);
    return status < 0 ? status : pmAddProfile(indom, 1, &instance);
}

static int describe(const struct wanted *wanted, pmID id, pmDesc *description)
{
    int status = id == PM_ID_NULL ? PM_ERR_NAME : 0;
    if (status >= 0 && description->pmid != id)
        status = pmLookupDesc(id, description);
    if (status >= 0 && wanted->only_instance != NULL)
        status = keep_one_instance(description->indom, wanted->only_instance);
    if (status < 0)
        description->pmid = PM_ID_NULL;
    return status;
}

static int look_up_names(const struct pmcd_client *client, pmID *ids)
{
    if (client->wanted_count == 0)
        return 0;
    const char **names = alloc_zeroed(client->wanted_count, sizeof *names);
    for (size_t i = 0; i < client->wanted_count; i++) {
        names[i] = client->wanted[i].name;
        ids[i] = PM_ID_NULL;
    }
    int status = pmLookupName((int)client->wanted_count, names, ids);
    free(names);
    return status == PM_ERR_NAME ? 0 : status;
}

/* Each further request would wait as long, or fail as well. */
static bool is_cut_off(int status)
{
    return status == PM_ERR_TIMEOUT || status == PM_ERR_IPC;
}

static bool describe_all(struct pmcd_client *client, pmID *ids)
{
    for (size_t i = 0; i < client->wanted_count; i++)
        client->descriptions[i].pmid = PM_ID_NULL;
    int outcome = compat_describe_many(client->wanted_count, ids, client->descriptions);
    if (is_cut_off(outcome))
        return fail(client, PMCD_UNREACHABLE, outcome);
    for (size_t i = 0; i < client->wanted_count; i++) {
        int status = describe(&client->wanted[i], ids[i], &client->descriptions[i]);
        if (status < 0 && i == 0 && client->choose == NULL)
            return fail_on_agent(client, status);
        if (is_cut_off(status))
            return fail(client, PMCD_UNREACHABLE, status);
    }
    return true;
}

/* A new context, not pmReconnectContext: that backs off for minutes, and metrics may differ. */
static bool open_context(struct pmcd_client *client)
{
    client->context = client->among_many ? connect_host(&client->connected, client->host)
                                         : pmNewContext(PM_CONTEXT_HOST, client->host);
    if (client->context < 0)
        return fail(client, PMCD_UNREACHABLE, client->context);
    client->connections++;

    if (client->among_many)
        connect_begin_lookup(&client->connected);
    int status = client->choose != NULL ? client->choose(client) : 0;
    pmID *ids = alloc_zeroed(client->wanted_count, sizeof *ids);
    if (status >= 0)
        status = look_up_names(client, ids);
    if (client->among_many && !connect_end_lookup() && status < 0)
        status = -EINTR;
    bool opened = status < 0 ? fail(client, PMCD_UNREACHABLE, status) : describe_all(client, ids);
    free(ids);
    return opened;
}

static void ask_names(struct metric_values *series, pmInDom indom)
{
    int *instances = NULL;
    char **names = NULL;
    int count = pmGetInDom(indom, &instances, &names);
    if (count > 0)
        fetch_result_take_names(series, instances, names, (size_t)count);
}

static void copy_names(struct metric_values *series, const struct metric_values *from)
{
    series->name_count = from->name_count;
    series->names = alloc_zeroed(series->name_count, sizeof *series->names);
    for (size_t i = 0; i < series->name_count; i++)
        series->names[i] =
            (struct instance_name){from->names[i].instance, alloc_string(from->names[i].name)};
}

static void name_instances(const struct pmcd_client *client, struct fetch_result *previous,
                           struct fetch_result *fetched)
{
    const struct metric_values *asked = NULL;
    pmInDom asked_indom = PM_INDOM_NULL;
    for (size_t i = 0; i < fetched->series_count; i++) {
        pmInDom indom = client->descriptions[i].indom;
        if (!client->wanted[i].with_instance_names || fetch_result_count(fetched, i) == 0 ||
            indom == PM_INDOM_NULL || fetch_result_inherit_names(fetched, previous, i))
            continue;
        if (asked != NULL && indom == asked_indom) {
            copy_names(&fetched->series[i], asked);
        } else {
            ask_names(&fetched->series[i], indom);
            asked = &fetched->series[i];
            asked_indom = indom;
        }
    }
}

static void fill_series(const struct pmcd_client *client, size_t count,
                        struct fetch_result *fetched)
{
    pmValueSet **sets = fetched->result->vset;
    fetched->series = alloc_zeroed(count, sizeof *fetched->series);
    fetched->series_count = count;
    int next = 0;
    for (size_t i = 0; i < count && next < fetched->result->numpmid; i++) {
        const pmDesc *description = &client->descriptions[i];
        if (description->pmid == PM_ID_NULL)
            continue;
        fetched->series[i] =
            (struct metric_values){sets[next++], description->type, description->units};
    }
    fetch_result_sort(fetched);
}

/* Returns an error, or pmcd's flags for what has changed since the last fetch. */
static int fetch(const struct pmcd_client *client, size_t count, struct fetch_result *fetched)
{
    pmID *ids = alloc_zeroed(count, sizeof *ids);
    int id_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (client->descriptions[i].pmid != PM_ID_NULL)
            ids[id_count++] = client->descriptions[i].pmid;
    }
    pmResult *result = NULL;
    int64_t asked_ns = clock_monotonic();
    int status = pmUseContext(client->context);
    if (status >= 0)
        status = pmFetch(id_count, ids, &result);
    free(ids);
    if (status < 0)
        return status;

    *fetched = (struct fetch_result){
        .result = result,
        .connection = client->connections,
        .time_ns = result->timestamp.tv_sec * SECOND + result->timestamp.tv_usec * MICROSECOND,
        .asked_ns = asked_ns,
        .answered_ns = clock_monotonic(),
    };
    fill_series(client, count, fetched);
    return status;
}

static int first_error(const struct fetch_result *fetched)
{
    const pmValueSet *first = fetched->series[0].values;
    return first != NULL ? first->numval : PM_ERR_IPC;
}

static bool try_fetch(struct pmcd_client *client, size_t count, struct fetch_result *previous,
                      struct fetch_result *fetched)
{
    bool is_new = client->context < 0;
    if (is_new && !open_context(client))
        return false;
    int status = fetch(client, MIN(count, client->wanted_count), fetched);
    if (status < 0)
        return fail(client, PMCD_UNREACHABLE, status);

    int error = client->choose == NULL ? first_error(fetched) : 0;
    /* What was looked up may no longer hold. */
    int changes = PMCD_AGENT_CHANGE | (client->choose != NULL && !is_new ? PMCD_NAMES_CHANGE : 0);
    if (error >= 0 && (status & changes) != 0)
        error = PM_ERR_AGAIN;
    if (error < 0) {
        fetch_result_free(fetched);
        return fail_on_agent(client, error);
    }
    if (client->among_many)
        fetch_result_detach(fetched);
    name_instances(client, previous, fetched);
    client->state = PMCD_ANSWERS;
    return true;
}

bool pmcd_client_fetch_next(struct pmcd_client *client, size_t count, struct fetch_result *previous,
                            struct fetch_result *fetched)
{
    *fetched = (struct fetch_result){0};
    bool was_connected = client->context >= 0;
    if (try_fetch(client, count, previous, fetched))
        return true;
    /* A restart may be over by now; and pmcd says "try again" as it finds that an agent died. */
    bool worth_retrying =
        was_connected || client->state == PMCD_AGENT_BUSY || client->error == -EINTR;
    return worth_retrying && client->error != PM_ERR_TIMEOUT &&
           try_fetch(client, count, previous, fetched);
}

bool pmcd_client_fetch(struct pmcd_client *client, size_t count, struct fetch_result *fetched)
{
    return pmcd_client_fetch_next(client, count, &(struct fetch_result){0}, fetched);
}

bool pmcd_client_is_local(const struct pmcd_client *client)
{
    const char *host = client->host;
    return scan_literal(&host, PMCD_LOCAL_HOST) || scan_literal(&host, "unix:") ||
           strcmp(host, "localhost") == 0;
}

char *pmcd_client_error(const struct pmcd_client *client)
{
    char cause[PM_MAXERRMSGLEN];
    pmErrStr_r(client->error == -EINTR ? PM_ERR_TIMEOUT : client->error, cause, sizeof cause);
    /* What follows a "?" may be a password. */
    const char *host =
        pmcd_client_is_local(client) && !client->among_many ? "this host" : client->host;
    int length = (int)strcspn(host, "?");

    switch (client->state) {
    case PMCD_UNREACHABLE:
        return alloc_format("cannot reach pmcd on %.*s: %s", length, host,
                            client->connected.error != NULL ? client->connected.error : cause);
    case PMCD_DENIED:
        return alloc_format("pmcd on %.*s refuses this client: %s", length, host, cause);
    case PMCD_AGENT_ABSENT:
        return alloc_format("the linux_cgroups agent is not installed on %.*s", length, host);
    case PMCD_AGENT_BUSY:
        return alloc_format("%s agent on %.*s is not ready",
                            client->choose != NULL ? "an" : "the linux_cgroups", length, host);
    default:
        return alloc_format("the linux_cgroups agent on %.*s is not running", length, host);
    }
}
