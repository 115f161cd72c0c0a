#include "tracker/tenants.h"

#include "common/index.h"
#include "tracker/placement.h"

#include <stdlib.h>

/* A process that is in no job may yet be adopted into one. */
#define NO_JOB_RETRY_NS (3 * SECOND)
#define GPU_PID_TIMEOUT_NS (500 * MILLISECOND)
/* No user's, so that no user's hung files can hold it up. */
#define GPU_PID_QUEUE (UINT64_MAX - 1)

struct gpu_pid_query {
    int32_t pid;
    struct text cgroups;
};

struct gpu_pid_task {
    struct worker_task task;
    struct gpu_pids *gpu_pids; /* for the main thread alone */
    char *root;
    size_t count;
    struct gpu_pid_query queries[];
};

static int compare_pids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct gpu_pid *)left)->pid, ((const struct gpu_pid *)right)->pid);
}

static struct gpu_pid *find_gpu_pid(const struct gpu_pids *gpu_pids, int32_t pid)
{
    return gpu_pids->count > 0 ? bsearch(&(struct gpu_pid){pid}, gpu_pids->items, gpu_pids->count,
                                         sizeof *gpu_pids->items, compare_pids)
                               : NULL;
}

uint64_t gpu_pid_job_number(const struct gpu_pids *gpu_pids, int32_t pid)
{
    const struct gpu_pid *gpu_pid = find_gpu_pid(gpu_pids, pid);
    return gpu_pid != NULL ? gpu_pid->job_number : 0;
}

static void read_cgroups(struct worker_task *task)
{
    struct gpu_pid_task *request = (struct gpu_pid_task *)task;
    for (size_t i = 0; i < request->count; i++) {
        struct gpu_pid_query *query = &request->queries[i];
        process_read_cgroups(request->root, (uint32_t)query->pid, &query->cgroups);
    }
}

static void finish_cgroups(struct worker_task *task, void *context)
{
    struct gpu_pid_task *request = (struct gpu_pid_task *)task;
    for (size_t i = 0; i < request->count; i++) {
        struct gpu_pid_query *query = &request->queries[i];
        struct gpu_pid *gpu_pid =
            context != NULL ? find_gpu_pid(request->gpu_pids, query->pid) : NULL;
        if (gpu_pid != NULL) {
            const struct run *run = pid_to_job_parse(context, query->cgroups.data).run;
            gpu_pid->job_number = run != NULL ? run->job->energy.number : 0;
            gpu_pid->expires_ns = run != NULL ? INT64_MAX : clock_monotonic() + NO_JOB_RETRY_NS;
        }
        text_free(&query->cgroups);
    }
    if (context != NULL) {
        request->gpu_pids->asked_ns = 0;
        request->gpu_pids->changed = true;
    }
    free(request->root);
    free(request);
}

static void list_present(struct gpu_pids *gpu_pids, const struct readings *readings)
{
    size_t count = 0;
    for (size_t i = 0; i < readings->gpu_count; i++)
        count += readings->gpus[i].process_count;
    struct gpu_pid *items = alloc_zeroed(count + 1, sizeof *items);
    struct gpu_pid *next = items;
    for (const struct gpu *gpu = readings->gpus; next < items + count; gpu++) {
        for (size_t i = 0; i < gpu->process_count; i++) {
            const struct gpu_pid *known = find_gpu_pid(gpu_pids, gpu->processes[i].pid);
            *next++ = known != NULL ? *known : (struct gpu_pid){gpu->processes[i].pid};
        }
    }
    qsort(items, count, sizeof *items, compare_pids);
    free(gpu_pids->items);
    gpu_pids->items = items;
    gpu_pids->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (gpu_pids->count == 0 || items[gpu_pids->count - 1].pid != items[i].pid)
            items[gpu_pids->count++] = items[i];
    }
}

bool gpu_pids_update(struct gpu_pids *gpu_pids, struct tracker *tracker)
{
    list_present(gpu_pids, tracker->readings);
    int64_t now_ns = clock_monotonic();
    if (gpu_pids->asked_ns != 0)
        return now_ns - gpu_pids->asked_ns < GPU_PID_TIMEOUT_NS;
    struct gpu_pid_task *request =
        alloc_zeroed(1, sizeof *request + gpu_pids->count * sizeof *request->queries);
    for (size_t i = 0; i < gpu_pids->count; i++) {
        if (gpu_pids->items[i].expires_ns <= now_ns)
            request->queries[request->count++].pid = gpu_pids->items[i].pid;
    }
    if (request->count == 0) {
        free(request);
        return false;
    }
    request->task = (struct worker_task){read_cgroups, finish_cgroups, .queue = GPU_PID_QUEUE};
    request->gpu_pids = gpu_pids;
    request->root = alloc_string(tracker->config->root);
    gpu_pids->asked_ns = now_ns;
    workers_submit(tracker->workers, &request->task);
    return true;
}

void gpu_pids_free(struct gpu_pids *gpu_pids)
{
    free(gpu_pids->items);
    *gpu_pids = (struct gpu_pids){0};
}
