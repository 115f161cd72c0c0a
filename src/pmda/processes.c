#include "pmda/processes.h"

#include "common/file.h"
#include "common/index.h"
#include "common/scan.h"
#include "common/tally.h"
#include "pmda/names.h"
#include "tracker/placement.h"
#include "tracker/tracker.h"

enum { PROCESSES_BETWEEN_EVENTS = 16, LOGIN_DEFS_BYTES = 1 << 20, NOBODY = 65534 };

/* An instance is never renamed, so it waits this long for its user's name. */
#define NAME_PATIENCE_NS (5 * SECOND)

struct user_name {
    uid_t uid;
    char name[];
};

void processes_init(struct processes *processes, const char *root)
{
    *processes = (struct processes){.lowest_ordinary_uid = 1000};
    struct text content = {0};
    char *path = alloc_format("%s/etc/login.defs", root);
    file_read(path, LOGIN_DEFS_BYTES, &content);
    for (const char *line = text_string(&content); *line != '\0'; line = scan_next_line(line)) {
        if (!scan_literal(&line, "UID_MIN"))
            continue;
        scan_spaces(&line);
        scan_number32(&line, &processes->lowest_ordinary_uid);
    }
    free(path);
    text_free(&content);
}

static void take_census(struct tracker *tracker, struct census *census,
                        const struct process_request *request)
{
    size_t count = 0;
    uint32_t *pids = request->viewer.known ? census_list_pids(tracker->config->root, &count) : NULL;
    for (size_t i = 0, read = 0; i < count; i++) {
        if (!profile_includes(request->profile, (int32_t)pids[i]))
            continue;
        if (++read % PROCESSES_BETWEEN_EVENTS == 0)
            tracker_attend(tracker);
        if (clock_monotonic() < request->deadline_ns)
            census_add(tracker, census, pids[i], &request->viewer, request->parts);
        else
            tally_add(TALLY_LIMIT_FETCH_TIME, 1);
    }
    free(pids);
    if ((request->parts & CENSUS_CGROUP) != 0)
        placement_fill(tracker, census, request->deadline_ns);
}

/* pmlogger asks for names after values, by when a process may have gone. */
static void add_just_fetched(struct processes *processes, struct domain *domain,
                             const struct viewer *viewer)
{
    if (!viewer->known || viewer->uid != processes->fetched_by.uid ||
        viewer->sees_all != processes->fetched_by.sees_all ||
        clock_monotonic() - processes->fetched_ns > NAMED_AFTER_FETCH_NS)
        return;
    const struct instances *fetched = &processes->fetched.instances;
    struct instances gone = {0};
    for (size_t i = 0; i < fetched->count; i++) {
        if (domain_find_id(domain, fetched->items[i]->id) == NULL)
            instances_append(&gone, fetched->items[i]);
    }
    for (size_t i = 0; i < gone.count; i++)
        domain_put(domain, gone.items[i]->id, gone.items[i]->name);
    instances_free(&gone);
    domain_sort(domain);
}

void processes_list(struct processes *processes, struct tracker *tracker, struct domain *domain,
                    const struct process_request *request)
{
    struct census *census = &processes->census;
    processes_release(processes, domain);
    take_census(tracker, census, request);
    census_inquire(tracker, census, &request->viewer, request->parts);

    struct text name = {0};
    for (size_t i = 0; i < census->count; i++) {
        text_truncate(&name, 0);
        text_append_format(&name, "%06u ", census->rows[i].pid);
        text_append_printable(&name, census->rows[i].status.command);
        domain_put(domain, (int32_t)census->rows[i].pid, name.data)->process = &census->rows[i];
    }
    text_free(&name);
    if (!request->is_fetch) {
        add_just_fetched(processes, domain, &request->viewer);
        return;
    }
    domain_clear(&processes->fetched);
    processes->fetched_by = request->viewer;
    processes->fetched_ns = clock_monotonic();
    for (size_t i = 0; i < domain->instances.count; i++)
        domain_put(&processes->fetched, domain->instances.items[i]->id,
                   domain->instances.items[i]->name);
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
        clock_monotonic() - user->first_asked_ns < NAME_PATIENCE_NS)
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

static bool has_escaped(const struct census_row *row)
{
    return row->cgroup != NULL && row->unit == NULL && row->status.uid != NOBODY &&
           row->status.uid <= INT32_MAX;
}

static int compare_owners(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct census_row *)left)->status.uid,
                       ((const struct census_row *)right)->status.uid);
}

void processes_list_escaped(struct processes *processes, struct tracker *tracker,
                            struct domain *domain, int64_t deadline_ns)
{
    struct census census = {0};
    struct viewer everyone = {
        .known = true, .sees_all = true, .lowest_uid = processes->lowest_ordinary_uid};
    take_census(
        tracker, &census,
        &(struct process_request){everyone, CENSUS_CGROUP, &(pmInDomProfile){0}, deadline_ns});
    domain_clear(domain);
    /* Half a count would be a wrong one. */
    if (clock_monotonic() >= deadline_ns)
        census_clear(&census);
    for (size_t i = 0; i < census.count; i++) {
        if (has_escaped(&census.rows[i]))
            users_find(&tracker->users, census.rows[i].status.uid);
    }
    tracker_await_answers(tracker);

    if (census.count > 1)
        qsort(census.rows, census.count, sizeof *census.rows, compare_owners);
    struct instance *instance = NULL;
    for (size_t i = 0; i < census.count; i++) {
        uid_t uid = census.rows[i].status.uid;
        const char *name =
            has_escaped(&census.rows[i]) ? instance_name(processes, tracker, uid) : NULL;
        if (name == NULL)
            continue;
        if (instance == NULL || instance->id != (int32_t)uid)
            instance = domain_put(domain, (int32_t)uid, name);
        instance->part++;
    }
    census_clear(&census);
}

void processes_release(struct processes *processes, struct domain *domain)
{
    domain_clear(domain);
    census_clear(&processes->census);
}

void processes_free(struct processes *processes)
{
    census_clear(&processes->census);
    domain_clear(&processes->fetched);
    tdestroy(processes->user_names, free);
}
