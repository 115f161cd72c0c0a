#include "agent/pmda/processes.h"

#include "agent/cgroup/hierarchy.h"
#include "agent/pmda/compat.h"
#include "agent/pmda/indom.h"
#include "agent/tracker/process_list.h"
#include "agent/tracker/tracker.h"
#include "common/index.h"
#include "common/log.h"
#include "common/scan.h"

#include <signal.h>

enum { MAX_CONTEXTS = 1 << 20, HAS_UID = 1, HAS_GID = 2, HAS_PID = 4 };

void access_end(struct access *access, int context)
{
    if (context >= 0 && (size_t)context < access->count)
        access->clients[context] = (struct client){0};
}

void access_set_attribute(struct access *access, int context, int attribute, const char *value,
                          size_t length)
{
    if (context < 0 || context >= MAX_CONTEXTS)
        return;
    if ((size_t)context >= access->count) {
        access->clients =
            alloc_resized(access->clients, (size_t)context + 1, sizeof(struct client));
        while (access->count <= (size_t)context)
            access->clients[access->count++] = (struct client){0};
    }
    struct client *client = &access->clients[context];
    const struct {
        int attribute;
        uint32_t bit;
        uint32_t *number;
    } kinds[] = {{PMDA_ATTR_USERID, HAS_UID, &client->uid},
                 {PMDA_ATTR_GROUPID, HAS_GID, &client->gid},
                 {PMDA_ATTR_PROCESSID, HAS_PID, &client->pid}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].attribute != attribute)
            continue;
        /* The same attribute again is a new client, whose predecessor's end we were not told. */
        if ((client->attributes & kinds[i].bit) != 0)
            *client = (struct client){0};
        char *copy = alloc_checked(strndup(value != NULL ? value : "", length));
        const char *text = copy;
        if (scan_number32(&text, kinds[i].number) && *text == '\0')
            client->attributes |= kinds[i].bit;
        free(copy);
    }
}

static bool is_admin(struct tracker *tracker, const struct client *client, const char *status)
{
    if (tracker->config->admin_group == NULL)
        return false;
    const struct user *user = users_find(&tracker->users, client->uid);
    tracker_wait_for_workers(tracker);
    if (user->admin_gid == USERS_NO_GID)
        return false;
    char gid[16];
    snprintf(gid, sizeof gid, "%u", user->admin_gid);
    const char *groups = process_status_value(status, "Groups");
    char *list = alloc_format("%.*s", groups != NULL ? (int)strcspn(groups, "\n") : 0,
                              groups != NULL ? groups : "");
    bool member = user->is_admin || text_list_has(list, gid) ||
                  ((client->attributes & HAS_GID) != 0 && client->gid == user->admin_gid);
    free(list);
    return member;
}

/* Empty unless the client's process can be seen and is still its user's. */
static void read_client_status(const struct client *client, struct text *text,
                               struct process_status *status)
{
    int process_fd = (client->attributes & HAS_PID) != 0 ? process_open("", client->pid) : -1;
    if (process_fd < 0)
        return;
    process_read(process_fd, "status", STATUS_BYTES, text);
    close(process_fd);
    if (!process_parse_status(text_string(text), status) || status->uid != client->uid)
        text_truncate(text, 0);
}

struct viewer access_viewer(struct access *access, struct tracker *tracker, int context)
{
    if (context < 0 || (size_t)context >= access->count)
        return (struct viewer){0};
    /* pmcd can fail to say that a client has gone, and a TCP client would then inherit its ids. */
    const struct client *client = &access->clients[context];
    if ((client->attributes & HAS_PID) != 0 &&
        (client->pid == 0 || client->pid > INT32_MAX ||
         (kill((pid_t)client->pid, 0) != 0 && errno == ESRCH)))
        access_end(access, context);
    if ((client->attributes & HAS_UID) == 0)
        return (struct viewer){0};

    struct text text = {0};
    struct process_status status = {0};
    read_client_status(client, &text, &status);
    /* These store or publish whatever they fetch, whoever runs them. One unseen may be any. */
    bool publishes = client->uid == access->pcp_uid || text.length == 0 ||
                     text_list_has("pmlogger,pmproxy,pmie,pcp-jobs", status.command);
    struct viewer viewer = {
        .known = true,
        .uid = client->uid,
        .sees_all = client->uid == 0 || is_admin(tracker, client, text_string(&text)),
        .is_recorder = (client->uid == access->pcp_uid || client->uid == geteuid()) &&
                       text.length > 0 && strcmp(status.command, "pcp-jobs") == 0,
        .sees_environments = !publishes,
    };
    text_free(&text);
    return viewer;
}

void access_clear(struct access *access)
{
    free(access->clients);
    *access = (struct access){.pcp_uid = access->pcp_uid};
}

enum { PROCESSES_BETWEEN_EVENTS = 16, NOBODY = 65534 };

/* An instance is never renamed, so it waits this long for its user's name. */
#define USER_NAME_TIMEOUT_NS (5 * SECOND)

struct user_name {
    uid_t uid;
    char name[];
};

void processes_init(struct processes *processes, const char *root)
{
    *processes = (struct processes){.lowest_ordinary_uid = process_lowest_ordinary_uid(root)};
}

static void read_process_list(struct tracker *tracker, struct process_list *list,
                              const struct process_request *request)
{
    size_t count = 0;
    uint32_t *pids =
        request->viewer.known ? process_list_all_pids(tracker->config->root, &count) : NULL;
    for (size_t i = 0, read = 0; i < count; i++) {
        if (!profile_includes(request->profile, (int32_t)pids[i]))
            continue;
        if (++read % PROCESSES_BETWEEN_EVENTS == 0)
            tracker_handle_events(tracker);
        if (clock_monotonic() < request->deadline_ns)
            process_list_add(tracker, list, pids[i], &request->viewer, request->parts);
        else
            stats_add(STATS_LIMIT_FETCH_TIME, 1);
    }
    free(pids);
    if ((request->parts & PROCESS_PART_CGROUP) != 0)
        pid_to_job_fill(tracker, list, request->deadline_ns);
}

/* pmlogger asks for names after values, by when a process may have gone. */
static void add_just_fetched(struct processes *processes, struct indom *indom,
                             const struct viewer *viewer)
{
    if (!viewer->known || viewer->uid != processes->fetched_by.uid ||
        viewer->sees_all != processes->fetched_by.sees_all ||
        clock_monotonic() - processes->fetched_ns > NAMED_AFTER_FETCH_NS)
        return;
    const struct instances *fetched = &processes->fetched.instances;
    struct instances gone = {0};
    for (size_t i = 0; i < fetched->count; i++) {
        if (indom_find_id(indom, fetched->items[i]->id) == NULL)
            instances_append(&gone, fetched->items[i]);
    }
    for (size_t i = 0; i < gone.count; i++)
        indom_put(indom, gone.items[i]->id, gone.items[i]->name);
    instances_free(&gone);
    indom_sort(indom);
}

void processes_refresh(struct processes *processes, struct tracker *tracker, struct indom *indom,
                       const struct process_request *request)
{
    struct process_list *list = &processes->list;
    processes_release(processes, indom);
    read_process_list(tracker, list, request);
    process_list_request_blocking_parts(tracker, list, &request->viewer, request->parts);

    struct text name = {0};
    for (size_t i = 0; i < list->count; i++) {
        text_truncate(&name, 0);
        text_append_format(&name, "%06u ", list->rows[i].pid);
        text_append_printable(&name, list->rows[i].status.command);
        indom_put(indom, (int32_t)list->rows[i].pid, name.data)->process = &list->rows[i];
    }
    text_free(&name);
    if (!request->is_fetch) {
        add_just_fetched(processes, indom, &request->viewer);
        return;
    }
    indom_clear(&processes->fetched);
    processes->fetched_by = request->viewer;
    processes->fetched_ns = clock_monotonic();
    for (size_t i = 0; i < indom->instances.count; i++)
        indom_put(&processes->fetched, indom->instances.items[i]->id,
                  indom->instances.items[i]->name);
}

static int compare_uids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct user_name *)left)->uid,
                       ((const struct user_name *)right)->uid);
}

/* Null while it is too early to say. */
static const char *instance_name(struct processes *processes, struct tracker *tracker, uid_t uid)
{
    struct user_name *known =
        index_find(&processes->user_names, &(struct user_name){.uid = uid}, compare_uids);
    if (known != NULL)
        return known->name;
    const struct user *user = users_find(&tracker->users, uid);
    if (user->name == NULL && user->pending &&
        clock_monotonic() - user->first_asked_ns < USER_NAME_TIMEOUT_NS)
        return NULL;
    struct text name = {0};
    if (user->name != NULL)
        name_append_id(&name, user->name);
    if (name.length == 0)
        text_append_number(&name, uid);
    known = alloc_zeroed(1, sizeof *known + name.length + 1);
    known->uid = uid;
    memcpy(known->name, text_string(&name), name.length);
    index_add(&processes->user_names, known, compare_uids);
    text_free(&name);
    return known->name;
}

static bool has_escaped(const struct process_row *row)
{
    return row->cgroup != NULL && row->run == NULL && row->status.uid != NOBODY &&
           row->status.uid <= INT32_MAX;
}

static int compare_owners(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct process_row *)left)->status.uid,
                       ((const struct process_row *)right)->status.uid);
}

void processes_refresh_escaped(struct processes *processes, struct tracker *tracker,
                               struct indom *indom, int64_t deadline_ns)
{
    struct process_list list = {0};
    struct viewer everyone = {
        .known = true, .sees_all = true, .lowest_uid = processes->lowest_ordinary_uid};
    read_process_list(tracker, &list,
                      &(struct process_request){everyone, PROCESS_PART_CGROUP, &(pmInDomProfile){0},
                                                deadline_ns});
    indom_clear(indom);
    /* A count of only some processes would be wrong. */
    if (clock_monotonic() >= deadline_ns)
        process_list_clear(&list);
    for (size_t i = 0; i < list.count; i++) {
        if (has_escaped(&list.rows[i]))
            users_find(&tracker->users, list.rows[i].status.uid);
    }
    tracker_wait_for_workers(tracker);

    if (list.count > 1)
        qsort(list.rows, list.count, sizeof *list.rows, compare_owners);
    struct instance *instance = NULL;
    for (size_t i = 0; i < list.count; i++) {
        uid_t uid = list.rows[i].status.uid;
        const char *name =
            has_escaped(&list.rows[i]) ? instance_name(processes, tracker, uid) : NULL;
        if (name == NULL)
            continue;
        if (instance == NULL || instance->id != (int32_t)uid)
            instance = indom_put(indom, (int32_t)uid, name);
        instance->number++;
    }
    process_list_clear(&list);
}

void processes_release(struct processes *processes, struct indom *indom)
{
    indom_clear(indom);
    process_list_clear(&processes->list);
}

void processes_free(struct processes *processes)
{
    process_list_clear(&processes->list);
    indom_clear(&processes->fetched);
    tdestroy(processes->user_names, free);
}
