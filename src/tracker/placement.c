#include "tracker/placement.h"

#include "common/clock.h"
#include "common/tally.h"
#include "tracker/tracker.h"

#include <stdlib.h>
#include <string.h>

/* No user's, so that no user's hung files can hold it up. */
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

/* The unit of the deepest cgroup on the path that we track. */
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
