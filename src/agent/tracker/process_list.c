#include "agent/tracker/process_list.h"

#include "agent/tracker/tracker.h"
#include "common/clock.h"
#include "common/index.h"
#include "common/log.h"
#include "common/scan.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ENVIRONMENTS_PER_USER_BYTES = 16 << 20 };

/* One for each owner, so that a process which hangs holds up no other user's rows. */
struct process_task {
    struct worker_task task;
    char *root;
    struct viewer viewer;
    uint32_t parts;
    struct process_list found;
    uid_t owner;

    /* For the main thread alone. */
    struct process_list *list; /* null once its request has been answered */
    LIST_ENTRY(process_task) link;
};

static struct process_row *append_row(struct process_list *list, uint32_t pid)
{
    list->rows = alloc_room(list->rows, &list->capacity, list->count + 1, sizeof *list->rows);
    list->rows[list->count] = (struct process_row){.pid = pid};
    return &list->rows[list->count++];
}

static void parse_status_parts(const char *text, struct process_row *row)
{
    const char *cpus = process_status_value(text, "Cpus_allowed_list");
    if (cpus != NULL)
        row->cpus_allowed = alloc_format("%.*s", (int)strcspn(cpus, "\n"), cpus);
    row->has_resident = process_status_bytes(text, "VmRSS", &row->resident_bytes);
}

struct process_row *process_list_add(struct tracker *tracker, struct process_list *list,
                                     uint32_t pid, const struct viewer *viewer, uint32_t parts)
{
    int process_fd = viewer->known ? process_open(tracker->config->root, pid) : -1;
    if (process_fd < 0)
        return NULL;
    struct text content = {0};
    struct process_status status = {0};
    struct process_row *row = NULL;
    process_read(process_fd, "status",
                 (parts & PROCESS_PART_STATUS) != 0 ? STATUS_BYTES : STATUS_HEAD_BYTES, &content);
    if (process_parse_status(text_string(&content), &status) && status.uid >= viewer->lowest_uid &&
        (viewer->sees_all || viewer->uid == status.uid)) {
        row = append_row(list, pid);
        row->status = status;
        if ((parts & PROCESS_PART_STATUS) != 0)
            parse_status_parts(text_string(&content), row);
    }
    close(process_fd);
    text_free(&content);
    return row;
}

static char *printable_environment(const struct text *raw)
{
    struct text lines = {0};
    for (size_t at = 0; at < raw->length; at += strlen(raw->data + at) + 1) {
        if (at > 0)
            text_append(&lines, "\n");
        text_append_printable(&lines, raw->data + at);
    }
    /* Escapes lengthen it. The cut must not fall inside a character. */
    size_t length = MAX_ENVIRONMENT_BYTES;
    while (length < lines.length && ((uint8_t)lines.data[length] & 0xc0) == 0x80)
        length--;
    text_truncate(&lines, length);
    return lines.data;
}

static void read_row(const struct process_task *request, struct process_row *row, size_t *room)
{
    int process_fd = process_open(request->root, row->pid);
    if (process_fd < 0)
        return;
    struct text content = {0};
    struct process_status status = {0};
    struct process_stat stat = {0};
    process_read(process_fd, "status", STATUS_HEAD_BYTES, &content);
    bool same_owner =
        process_parse_status(text_string(&content), &status) && status.uid == request->owner;

    row->has_times = same_owner && (request->parts & PROCESS_PART_TIMES) != 0 &&
                     process_read_stat(process_fd, &stat) == 0;
    row->user_ns = stat.user_ns;
    row->system_ns = stat.system_ns;
    if (same_owner && (request->parts & PROCESS_PART_ENVIRONMENT) != 0 &&
        *room >= MAX_ENVIRONMENT_BYTES &&
        process_read_environment(process_fd, request->viewer.uid, MAX_ENVIRONMENT_BYTES,
                                 &content) == 0) {
        row->environment = printable_environment(&content);
        *room -= content.length;
    }
    close(process_fd);
    text_free(&content);
}

static void read_rows(struct worker_task *task)
{
    struct process_task *request = (struct process_task *)task;
    size_t room = ENVIRONMENTS_PER_USER_BYTES;
    for (size_t i = 0; i < request->found.count; i++)
        read_row(request, &request->found.rows[i], &room);
}

static void finish_rows(struct worker_task *task, void *context)
{
    struct process_task *request = (struct process_task *)task;
    struct process_list *list = context != NULL ? request->list : NULL;
    if (context != NULL)
        LIST_REMOVE(request, link);
    for (size_t i = 0; list != NULL && i < request->found.count; i++) {
        struct process_row *found = &request->found.rows[i];
        struct process_row *row =
            bsearch(&found->pid, list->rows, list->count, sizeof *row, process_compare_pids);
        row->has_times = found->has_times;
        row->user_ns = found->user_ns;
        row->system_ns = found->system_ns;
        row->environment = found->environment;
        found->environment = NULL;
    }
    process_list_clear(&request->found);
    free(request->root);
    free(request);
}

static int compare_owners(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct process_task *)left)->owner,
                       ((const struct process_task *)right)->owner);
}

static struct process_task *task_for_owner(struct process_list *list, void **by_owner, uid_t owner)
{
    struct process_task *request =
        index_find(by_owner, &(struct process_task){.owner = owner}, compare_owners);
    if (request != NULL)
        return request;
    request = alloc_zeroed(1, sizeof *request);
    *request = (struct process_task){
        .task = {read_rows, finish_rows, .queue = owner}, .owner = owner, .list = list};
    LIST_INSERT_HEAD(&list->tasks, request, link);
    index_add(by_owner, request, compare_owners);
    return request;
}

void process_list_request_blocking_parts(struct tracker *tracker, struct process_list *list,
                                         const struct viewer *viewer, uint32_t parts)
{
    if (!viewer->sees_environments)
        parts &= ~(uint32_t)PROCESS_PART_ENVIRONMENT;
    if ((parts & (PROCESS_PART_TIMES | PROCESS_PART_ENVIRONMENT)) == 0)
        return;
    void *by_owner = NULL;
    struct process_task *request = NULL;
    LIST_FOREACH (request, &list->tasks, link)
        index_add(&by_owner, request, compare_owners);
    for (size_t i = 0; i < list->count; i++) {
        /* An owner whose task from an earlier request is still out gets no new one. */
        request = task_for_owner(list, &by_owner, list->rows[i].status.uid);
        if (request->list != NULL)
            append_row(&request->found, list->rows[i].pid);
    }
    LIST_FOREACH (request, &list->tasks, link) {
        index_remove(&by_owner, request, compare_owners);
        if (request->list == NULL)
            continue;
        request->root = alloc_string(tracker->config->root);
        request->viewer = *viewer;
        request->parts = parts;
        workers_submit(tracker->workers, &request->task);
    }
}

void process_list_clear(struct process_list *list)
{
    struct process_task *request = NULL;
    LIST_FOREACH (request, &list->tasks, link)
        request->list = NULL;
    for (size_t i = 0; i < list->count; i++) {
        free(list->rows[i].cpus_allowed);
        free(list->rows[i].cgroup);
        free(list->rows[i].environment);
    }
    free(list->rows);
    list->rows = NULL;
    list->count = 0;
    list->capacity = 0;
}

/* A queue apart from the users', so that their hung files cannot hold it up. */
#define PID_TO_JOB_QUEUE (UINT64_MAX - 2)

struct pid_query {
    uint32_t pid;
    uid_t owner;
    struct text cgroups;
};

struct pid_to_job_task {
    struct worker_task task;
    struct process_list *list; /* for the main thread alone; null once the wait is over */
    char *root;
    size_t count;
    struct pid_query queries[];
};

/* The run of the deepest cgroup on the path that we track. */
static struct run *run_at_path(const struct tracker *tracker, const char *path)
{
    const struct watch_node *node = tracker->tree.root;
    char *copy = alloc_string(path + 1);
    for (char *rest = copy; rest != NULL;) {
        const struct watch_node *child = watch_child(node, strsep(&rest, "/"));
        if (child == NULL)
            break;
        node = child;
    }
    free(copy);
    return group_of(node)->run;
}

/* v1 gives a path for each hierarchy: take a step's, or a job's, or v2's, or else the longest. */
struct process_cgroup pid_to_job_parse(const struct tracker *tracker, char *cgroups)
{
    struct process_cgroup best = {0};
    size_t best_rank = 0;
    bool unified = false;
    for (const char *path = NULL; (path = process_next_cgroup(&cgroups, &unified)) != NULL;) {
        struct run *run = run_at_path(tracker, path);
        size_t tier = unified && path[1] != '\0' ? 1 : 0;
        if (run != NULL)
            tier = run_is_job(run) ? 2 : 3;
        if (tier * CGROUP_BYTES + strlen(path) > best_rank) {
            best_rank = tier * CGROUP_BYTES + strlen(path);
            best = (struct process_cgroup){path, run};
        }
    }
    return best;
}

static void read_cgroups(struct worker_task *task)
{
    struct pid_to_job_task *request = (struct pid_to_job_task *)task;
    for (size_t i = 0; i < request->count; i++) {
        struct pid_query *query = &request->queries[i];
        process_read_cgroups(request->root, query->pid, &query->cgroups);
        /* A zombie is in no cgroup, whatever that says, and the pid may have passed to another. */
        struct process_status status = {0};
        if (process_read_status(request->root, query->pid, &status) < 0 || status.is_zombie ||
            status.uid != query->owner)
            text_free(&query->cgroups);
    }
}

static void finish_cgroups(struct worker_task *task, void *context)
{
    struct pid_to_job_task *request = (struct pid_to_job_task *)task;
    struct tracker *tracker = context;
    for (size_t i = 0; i < request->count; i++) {
        if (tracker != NULL && request->list != NULL) {
            struct process_cgroup place =
                pid_to_job_parse(tracker, request->queries[i].cgroups.data);
            request->list->rows[i].run = place.run;
            request->list->rows[i].cgroup = place.path != NULL ? alloc_string(place.path) : NULL;
        }
        text_free(&request->queries[i].cgroups);
    }
    if (tracker != NULL)
        tracker->pid_to_job_task = NULL;
    free(request->root);
    free(request);
}

static void submit_pid_to_job(struct tracker *tracker, struct process_list *list)
{
    struct pid_to_job_task *request =
        alloc_zeroed(1, sizeof *request + list->count * sizeof *request->queries);
    request->task = (struct worker_task){read_cgroups, finish_cgroups, .queue = PID_TO_JOB_QUEUE};
    request->list = list;
    request->root = alloc_string(tracker->config->root);
    request->count = list->count;
    for (size_t i = 0; i < list->count; i++)
        request->queries[i] = (struct pid_query){list->rows[i].pid, list->rows[i].status.uid};
    tracker->pid_to_job_task = request;
    workers_submit(tracker->workers, &request->task);
}

void pid_to_job_fill(struct tracker *tracker, struct process_list *list, int64_t deadline_ns)
{
    if (list->count == 0)
        return;
    if (tracker->pid_to_job_task == NULL) {
        submit_pid_to_job(tracker, list);
        while (tracker->pid_to_job_task != NULL && clock_monotonic() < deadline_ns)
            tracker_wait(tracker, deadline_ns);
    }
    if (tracker->pid_to_job_task != NULL) {
        tracker->pid_to_job_task->list = NULL;
        stats_add(STATS_LIMIT_FETCH_TIME, 1);
    }
}
