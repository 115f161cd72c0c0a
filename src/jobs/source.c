#include "jobs/source.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <sys/param.h>

void source_init(struct source *source, const char *host, const struct wanted *wanted, size_t count)
{
    *source = (struct source){.host = host, .context = -1};
    source_want(source, wanted, count);
}

void source_want(struct source *source, const struct wanted *wanted, size_t count)
{
    source->wanted = wanted;
    source->wanted_count = count;
    free(source->descriptions);
    source->descriptions = alloc_zeroed(count, sizeof(pmDesc));
}

static void disconnect(struct source *source)
{
    if (source->context >= 0)
        pmDestroyContext(source->context);
    source->context = -1;
}

void source_free(struct source *source)
{
    disconnect(source);
    free(source->descriptions);
}

static bool fail(struct source *source, enum source_state state, int error)
{
    if (error == PM_ERR_PERMISSION || error == PM_ERR_CONNLIMIT)
        state = SOURCE_DENIED;
    else if (error == PM_ERR_AGAIN || error == PM_ERR_PMDANOTREADY)
        state = SOURCE_AGENT_BUSY;
    source->state = state;
    source->error = error;
    disconnect(source);
    return false;
}

static bool fail_on_agent(struct source *source, int error)
{
    return fail(source, error == PM_ERR_NAME ? SOURCE_AGENT_ABSENT : SOURCE_AGENT_DEAD, error);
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

static int look_up_names(const struct source *source, pmID *ids)
{
    if (source->wanted_count == 0)
        return 0;
    const char **names = alloc_zeroed(source->wanted_count, sizeof *names);
    for (size_t i = 0; i < source->wanted_count; i++) {
        names[i] = source->wanted[i].name;
        ids[i] = PM_ID_NULL;
    }
    int status = pmLookupName((int)source->wanted_count, names, ids);
    free(names);
    return status == PM_ERR_NAME ? 0 : status;
}

/* Each further request would wait as long, or fail as well. */
static bool is_cut_off(int status)
{
    return status == PM_ERR_TIMEOUT || status == PM_ERR_IPC;
}

static bool describe_all(struct source *source, pmID *ids)
{
    for (size_t i = 0; i < source->wanted_count; i++)
        source->descriptions[i].pmid = PM_ID_NULL;
    int outcome = compat_describe_many(source->wanted_count, ids, source->descriptions);
    if (is_cut_off(outcome))
        return fail(source, SOURCE_NO_PMCD, outcome);
    for (size_t i = 0; i < source->wanted_count; i++) {
        int status = describe(&source->wanted[i], ids[i], &source->descriptions[i]);
        if (status < 0 && i == 0 && source->choose == NULL)
            return fail_on_agent(source, status);
        if (is_cut_off(status))
            return fail(source, SOURCE_NO_PMCD, status);
    }
    return true;
}

/* A new context, not pmReconnectContext: that backs off for minutes, and metrics may differ. */
static bool open_context(struct source *source)
{
    source->context = source->among_many ? dial_host(&source->dial, source->host)
                                         : pmNewContext(PM_CONTEXT_HOST, source->host);
    if (source->context < 0)
        return fail(source, SOURCE_NO_PMCD, source->context);
    source->connections++;

    if (source->among_many)
        dial_begin_naming(&source->dial);
    int status = source->choose != NULL ? source->choose(source) : 0;
    pmID *ids = alloc_zeroed(source->wanted_count, sizeof *ids);
    if (status >= 0)
        status = look_up_names(source, ids);
    if (source->among_many && !dial_end_naming() && status < 0)
        status = -EINTR;
    bool opened = status < 0 ? fail(source, SOURCE_NO_PMCD, status) : describe_all(source, ids);
    free(ids);
    return opened;
}

static void ask_names(struct series *series, pmInDom indom)
{
    int *instances = NULL;
    char **names = NULL;
    int count = pmGetInDom(indom, &instances, &names);
    if (count <= 0)
        return;
    series->name_count = (size_t)count;
    series->names = alloc_zeroed(series->name_count, sizeof *series->names);
    for (int i = 0; i < count; i++)
        series->names[i] = (struct instance_name){instances[i], alloc_string(names[i])};
    free(instances);
    free(names);
}

static void copy_names(struct series *series, const struct series *from)
{
    series->name_count = from->name_count;
    series->names = alloc_zeroed(series->name_count, sizeof *series->names);
    for (size_t i = 0; i < series->name_count; i++)
        series->names[i] =
            (struct instance_name){from->names[i].instance, alloc_string(from->names[i].name)};
}

static void name_instances(const struct source *source, struct snapshot *previous,
                           struct snapshot *snapshot)
{
    const struct series *asked = NULL;
    pmInDom asked_indom = PM_INDOM_NULL;
    for (size_t i = 0; i < snapshot->series_count; i++) {
        pmInDom indom = source->descriptions[i].indom;
        if (!source->wanted[i].with_instance_names || snapshot_count(snapshot, i) == 0 ||
            indom == PM_INDOM_NULL || snapshot_inherit_names(snapshot, previous, i))
            continue;
        if (asked != NULL && indom == asked_indom) {
            copy_names(&snapshot->series[i], asked);
        } else {
            ask_names(&snapshot->series[i], indom);
            snapshot_sort_names(&snapshot->series[i]);
            asked = &snapshot->series[i];
            asked_indom = indom;
        }
    }
}

static void fill_series(const struct source *source, size_t count, struct snapshot *snapshot)
{
    pmValueSet **sets = snapshot->result->vset;
    snapshot->series = alloc_zeroed(count, sizeof *snapshot->series);
    snapshot->series_count = count;
    int next = 0;
    for (size_t i = 0; i < count && next < snapshot->result->numpmid; i++) {
        const pmDesc *description = &source->descriptions[i];
        if (description->pmid == PM_ID_NULL)
            continue;
        snapshot->series[i] = (struct series){.values = sets[next++], .type = description->type};
    }
    snapshot_sort(snapshot);
}

/* Returns an error, or pmcd's flags for what has changed since the last fetch. */
static int fetch(const struct source *source, size_t count, struct snapshot *snapshot)
{
    pmID *ids = alloc_zeroed(count, sizeof *ids);
    int id_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (source->descriptions[i].pmid != PM_ID_NULL)
            ids[id_count++] = source->descriptions[i].pmid;
    }
    pmResult *result = NULL;
    int64_t asked_ns = clock_monotonic();
    int status = pmUseContext(source->context);
    if (status >= 0)
        status = pmFetch(id_count, ids, &result);
    free(ids);
    if (status < 0)
        return status;

    *snapshot = (struct snapshot){
        .result = result,
        .connection = source->connections,
        .time_ns = result->timestamp.tv_sec * SECOND + result->timestamp.tv_usec * MICROSECOND,
        .asked_ns = asked_ns,
        .answered_ns = clock_monotonic(),
    };
    fill_series(source, count, snapshot);
    return status;
}

static int first_error(const struct snapshot *snapshot)
{
    const pmValueSet *first = snapshot->series[0].values;
    return first != NULL ? first->numval : PM_ERR_IPC;
}

static bool try_fetch(struct source *source, size_t count, struct snapshot *previous,
                      struct snapshot *snapshot)
{
    bool is_new = source->context < 0;
    if (is_new && !open_context(source))
        return false;
    int status = fetch(source, MIN(count, source->wanted_count), snapshot);
    if (status < 0)
        return fail(source, SOURCE_NO_PMCD, status);

    int error = source->choose == NULL ? first_error(snapshot) : 0;
    /* What was looked up may no longer hold. */
    int changes = PMCD_AGENT_CHANGE | (source->choose != NULL && !is_new ? PMCD_NAMES_CHANGE : 0);
    if (error >= 0 && (status & changes) != 0)
        error = PM_ERR_AGAIN;
    if (error < 0) {
        snapshot_free(snapshot);
        return fail_on_agent(source, error);
    }
    if (source->among_many)
        snapshot_detach(snapshot);
    name_instances(source, previous, snapshot);
    source->state = SOURCE_ANSWERS;
    return true;
}

bool source_fetch_next(struct source *source, size_t count, struct snapshot *previous,
                       struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    bool was_connected = source->context >= 0;
    if (try_fetch(source, count, previous, snapshot))
        return true;
    /* A restart may be over by now; and pmcd says "try again" as it finds that an agent died. */
    bool worth_retrying =
        was_connected || source->state == SOURCE_AGENT_BUSY || source->error == -EINTR;
    return worth_retrying && source->error != PM_ERR_TIMEOUT &&
           try_fetch(source, count, previous, snapshot);
}

bool source_fetch(struct source *source, size_t count, struct snapshot *snapshot)
{
    return source_fetch_next(source, count, &(struct snapshot){0}, snapshot);
}

bool source_is_local(const struct source *source)
{
    const char *host = source->host;
    return scan_literal(&host, SOURCE_LOCAL_HOST) || scan_literal(&host, "unix:") ||
           strcmp(host, "localhost") == 0;
}

char *source_failure(const struct source *source)
{
    char cause[PM_MAXERRMSGLEN];
    pmErrStr_r(source->error == -EINTR ? PM_ERR_TIMEOUT : source->error, cause, sizeof cause);
    /* What follows a "?" may be a password. */
    const char *host = source_is_local(source) && !source->among_many ? "this host" : source->host;
    int length = (int)strcspn(host, "?");

    switch (source->state) {
    case SOURCE_NO_PMCD:
        return alloc_format("cannot reach pmcd on %.*s: %s", length, host,
                            source->dial.fault != NULL ? source->dial.fault : cause);
    case SOURCE_DENIED:
        return alloc_format("pmcd on %.*s refuses this client: %s", length, host, cause);
    case SOURCE_AGENT_ABSENT:
        return alloc_format("the linux_cgroups agent is not installed on %.*s", length, host);
    case SOURCE_AGENT_BUSY:
        return alloc_format("%s agent on %.*s is not ready",
                            source->choose != NULL ? "an" : "the linux_cgroups", length, host);
    default:
        return alloc_format("the linux_cgroups agent on %.*s is not running", length, host);
    }
}
