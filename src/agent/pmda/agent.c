#include "agent/pmda/agent.h"

#include "agent/energy/energy.h"
#include "agent/pmda/fetch.h"
#include "agent/pmda/metric.h"
#include "agent/pmda/privileges.h"
#include "agent/pmda/processes.h"
#include "agent/pmda/restore.h"
#include "agent/tracker/totals.h"
#include "agent/tracker/tracker.h"
#include "common/log.h"
#include "common/scan.h"

#include <poll.h>

static struct tracker tracker;
static struct sensors *sensors;
static struct energy_attribution attribution;
static struct registry registry;
static struct fetcher fetcher;
static struct access clients;

/* pmcd drops an agent that takes 5 s, and the first scan of a very crowded node can. */
#define SILENT_SCAN_NS (2500 * MILLISECOND)

static struct {
    pmdaInterface *dispatch;
    int64_t answer_at_ns;
    bool ready;
    bool replied_not_ready;
} start_up;

static int reply_not_ready(void)
{
    start_up.replied_not_ready = true;
    return PM_ERR_PMDANOTREADY;
}

static void answer_while_scanning(void)
{
    if (start_up.dispatch == NULL || clock_read(CLOCK_MONOTONIC_COARSE) < start_up.answer_at_ns)
        return;
    struct pollfd requests = {.fd = __pmdaInFd(start_up.dispatch), .events = POLLIN};
    while (poll(&requests, 1, 0) > 0 && __pmdaMainPDU(start_up.dispatch) >= 0)
        continue;
    start_up.answer_at_ns = clock_monotonic() + 10 * MILLISECOND;
}

static void report_ready(void)
{
    start_up.ready = true;
    tracker.listener.still_scanning = NULL;
    if (!start_up.replied_not_ready)
        return;
    /* pmcd tells an agent that is not ready nothing of the clients that leave. */
    access_clear(&clients);
    pmdaSendError(start_up.dispatch, PM_ERR_PMDAREADY);
}

static uint32_t find_serial(pmInDom indom)
{
    uint32_t serial = pmInDom_serial(indom);
    bool is_used = serial < SERIAL_COUNT && indom_helps[serial].summary != NULL;
    return is_used && registry.indoms[serial].id == indom ? serial : SERIAL_NONE;
}

/* Finding out who a client is costs a read, which most requests can do without. */
static void identify_client(const pmdaExt *pmda, bool asks_for_processes)
{
    bool is_private = site_policy_is_private(&tracker);
    struct viewer viewer = asks_for_processes || is_private
                               ? access_viewer(&clients, &tracker, pmda->e_context)
                               : (struct viewer){0};
    fetcher.refresh.viewer = viewer;
    fetcher.refresh.hides_others = is_private && !viewer.sees_all && !viewer.is_recorder;
}

static int on_fetch(int count, pmID *pmids, pmdaResult **result, pmdaExt *pmda)
{
    if (!start_up.ready)
        return reply_not_ready();
    bool asks_for_processes = false;
    for (int i = 0; i < count; i++)
        asks_for_processes |= pmID_cluster(pmids[i]) == CLUSTER_PROC;
    identify_client(pmda, asks_for_processes);
    *result = fetch_values(&fetcher, (size_t)count, pmids, pmda->e_prof);
    return 0;
}

static void release_result(pmdaResult *result)
{
    fetch_release(&fetcher, result);
}

static int on_attribute(int context, int attribute, const char *value, int length, pmdaExt *pmda)
{
    (void)pmda;
    access_set_attribute(&clients, context, attribute, value, length > 0 ? (size_t)length : 0);
    return 0;
}

static void end_context(int context)
{
    access_end(&clients, context);
}

static int on_desc(pmID pmid, pmDesc *descriptor, pmdaExt *pmda)
{
    (void)pmda;
    const struct metric *metric = metric_find(pmid);
    if (metric == NULL)
        return PM_ERR_PMID;
    uint32_t serial = metric_serial(pmID_cluster(pmid), metric);
    *descriptor = (pmDesc){
        .pmid = pmid,
        .type = metric->kind->type,
        .indom = serial != SERIAL_NONE ? registry.indoms[serial].id : PM_INDOM_NULL,
        .sem = metric->kind->semantics,
        .units = metric->kind->units,
    };
    return 0;
}

static int on_text(int ident, int type, char **text, pmdaExt *pmda)
{
    (void)pmda;
    struct indom_help found = {0};
    if ((type & PM_TEXT_PMID) != 0) {
        const struct metric *metric = metric_find((pmID)ident);
        if (metric == NULL)
            return PM_ERR_PMID;
        found = (struct indom_help){metric->summary, metric->help};
    } else {
        if (find_serial((pmInDom)ident) == SERIAL_NONE)
            return PM_ERR_INDOM;
        found = indom_helps[find_serial((pmInDom)ident)];
    }
    static struct text answer;
    text_truncate(&answer, 0);
    text_append(&answer, found.summary);
    if ((type & PM_TEXT_ONELINE) == 0 && found.help != NULL)
        text_append_format(&answer, ".\n%s", found.help);
    *text = answer.data;
    return 0;
}

/* Per-CPU and per-device instances are known only after their job's files are read. */
static void refresh_indom(uint32_t serial, field_set more_needs)
{
    static const field_set by_shape[SHAPE_COUNT] = {[SHAPE_PER_CPU] = FIELDS(PERCPU),
                                                    [SHAPE_PER_DEVICE] = FIELDS(IO_BYTES),
                                                    [SHAPE_PER_GPU] = NEEDS_ENERGY};
    field_set needs = serial < SERIAL_MOUNT ? by_shape[serial / FAMILY_COUNT] : 0;
    refresh_begin(&fetcher.refresh, false);
    refresh_want(&fetcher.refresh, serial, needs | more_needs);
    refresh_run(&fetcher.refresh, NULL);
}

static struct instance *find_instance(uint32_t serial, int id, char *name)
{
    if (name == NULL)
        return indom_find_id(&registry.indoms[serial], id);
    name[strcspn(name, " ")] = '\0';
    const char *digits = name;
    uint32_t pid = 0;
    if (serial == SERIAL_PROCESS && scan_number32(&digits, &pid) && *digits == '\0' &&
        pid <= INT32_MAX)
        return indom_find_id(&registry.indoms[serial], (int32_t)pid);
    return indom_find_name(&registry.indoms[serial], name);
}

/* A request for a whole domain must never fail: pmlogger would exit. */
static int on_instance(pmInDom indom, int id, char *name, pmInResult **answer, pmdaExt *pmda)
{
    if (!start_up.ready)
        return reply_not_ready();
    uint32_t serial = find_serial(indom);
    if (serial == SERIAL_NONE)
        return PM_ERR_INDOM;
    bool all = name == NULL && id == (int)PM_IN_NULL;
    identify_client(pmda, serial == SERIAL_PROCESS);
    if (all || serial >= SERIAL_MOUNT || find_instance(serial, id, name) == NULL)
        refresh_indom(serial, 0);
    journal_flush(&registry.journal);

    struct instance *one = all ? NULL : find_instance(serial, id, name);
    if (!all && (one == NULL || !refresh_shows(&fetcher.refresh, one)))
        return PM_ERR_INST;
    struct instances list =
        all ? registry.indoms[serial].instances : (struct instances){&one, 1, 1};
    pmInResult *result = alloc_zeroed(1, sizeof *result);
    result->indom = indom;
    if (all || name != NULL)
        result->instlist = alloc_zeroed(list.count, sizeof(int));
    if (name == NULL)
        result->namelist = alloc_zeroed(list.count, sizeof(char *));
    for (size_t i = 0; i < list.count; i++) {
        if (!refresh_shows(&fetcher.refresh, list.items[i]))
            continue;
        if (result->instlist != NULL)
            result->instlist[result->numinst] = list.items[i]->id;
        if (result->namelist != NULL)
            result->namelist[result->numinst] = alloc_string(list.items[i]->name);
        result->numinst++;
    }
    *answer = result;
    return 0;
}

static void label_instance(const struct instance *instance, pmLabelSet *set)
{
    struct text json = {0};
    registry_labels(&registry, instance, refresh_shows_identity(&fetcher.refresh, instance), &json);
    pmLabelSet *parsed = NULL;
    if (json.length > 0 && pmdaAddLabels(&parsed, "%s", json.data) > 0) {
        *set = *parsed;
        free(parsed);
    }
    text_free(&json);
    set->inst = (unsigned int)instance->id;
    for (int i = 0; i < set->nlabels; i++)
        set->labels[i].flags |= PM_LABEL_INSTANCES;
}

static int on_label(int ident, int type, pmLabelSet **sets, pmdaExt *pmda)
{
    const struct metric *metric = type == PM_LABEL_ITEM ? metric_find((pmID)ident) : NULL;
    if (metric != NULL && metric->kind->units_label != NULL)
        pmdaAddLabels(sets, "{\"units\":\"%s\"}", metric->kind->units_label);
    if ((type & PM_LABEL_INSTANCES) == 0)
        return pmdaLabel(ident, type, sets, pmda);
    if (!start_up.ready)
        return reply_not_ready();
    uint32_t serial = find_serial((pmInDom)ident);
    if (serial >= SERIAL_MOUNT || serial % FAMILY_COUNT == FAMILY_GROUP)
        return 0;

    /* pmlogger asks for an instance's labels only once, so they must be right now. */
    identify_client(pmda, false);
    refresh_indom(serial, NEEDS_OWNER);
    const struct instances *instances = &registry.indoms[serial].instances;
    if (instances->count > 0)
        *sets = alloc_zeroed(instances->count, sizeof **sets);
    for (size_t i = 0; i < instances->count; i++)
        label_instance(instances->items[i], &(*sets)[i]);
    return (int)instances->count;
}

void agent_install_methods(pmdaInterface *dispatch)
{
    start_up.dispatch = dispatch;
    dispatch->version.seven.fetch = on_fetch;
    dispatch->version.seven.desc = on_desc;
    dispatch->version.seven.instance = on_instance;
    dispatch->version.seven.text = on_text;
    dispatch->version.seven.label = on_label;
    dispatch->version.seven.attribute = on_attribute;
    pmdaSetCommFlags(dispatch, PMDA_FLAG_AUTHORIZE);
    pmdaSetEndContextCallBack(dispatch, end_context);
    pmdaSetResultCallBack(dispatch, release_result);
    pmdaInit(dispatch, NULL, 0, NULL, 0);
}

static void switch_user(const struct user_ids *ids)
{
    if (geteuid() == 0)
        journal_chown(&registry.journal, ids->uid, ids->gid);
    privileges_drop(ids, tracker.config);
}

int agent_start(int pmda_domain, const struct config *config, const char *user)
{
    struct user_ids ids = {geteuid(), getegid()};
    if (user != NULL && geteuid() == 0 && !user_ids_find(user, &ids)) {
        log_message("there is no user %s to run as: name another with -U", user);
        return -EINVAL;
    }
    char *pcp_user = NULL;
    struct user_ids pcp = {.uid = UINT32_MAX};
    pmGetUsername(&pcp_user);
    user_ids_find(pcp_user, &pcp);
    clients.pcp_uid = pcp.uid;
    struct tracker_listener listener = registry_listener(&registry);
    listener.still_scanning = answer_while_scanning;
    start_up.answer_at_ns = clock_monotonic() + SILENT_SCAN_NS;
    int status = tracker_init(&tracker, config, &listener);
    if (status < 0)
        return status;
    registry_init(&registry, &tracker, pmda_domain, config->root);
    fetcher_init(&fetcher, &registry);
    sensors = sensors_start(config, ids.uid, ids.gid);
    tracker.readings = sensors_readings(sensors);
    if (user != NULL)
        switch_user(&ids);
    users_find(&tracker.users, geteuid());
    tracker_start(&tracker);
    status = registry_restore(&registry);
    if (status < 0) {
        agent_stop();
        return status;
    }
    totals_begin(&tracker);
    report_ready();
    return status;
}

void agent_stop(void)
{
    if (start_up.ready) {
        tracker_finish(&tracker);
        registry_flush(&registry);
    }
    fetcher_free(&fetcher);
    access_clear(&clients);
    tracker_free(&tracker);
    registry_free(&registry);
    energy_attribution_free(&attribution);
    sensors_stop(sensors);
}

int agent_tracker_fd(void)
{
    return tracker_fd(&tracker);
}

int agent_sensors_fd(void)
{
    return sensors_fd(sensors);
}

int64_t agent_dispatch(bool tracker_is_readable, bool sensors_are_readable)
{
    processes_release(&fetcher.refresh.processes, &registry.indoms[SERIAL_PROCESS]);
    int64_t due_ns = tracker_dispatch(&tracker, tracker_is_readable);
    bool changed = sensors_are_readable && sensors_dispatch(sensors);
    tracker.readings = sensors_readings(sensors);
    for (; energy_attribute(&attribution, &tracker, changed); changed = false)
        due_ns = tracker_dispatch(&tracker, false);
    registry_maintain(&registry);
    return due_ns;
}
