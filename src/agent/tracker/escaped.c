#include "agent/tracker/escaped.h"

#include "agent/tracker/process_list.h"
#include "agent/tracker/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A queue apart from the users'. */
#define ESCAPED_QUEUE (UINT64_MAX - 3)

/* A scan is followed by a pause this many times as long, up to a minute. */
enum { PAUSE_FACTOR = 1000 };

struct owned_process {
    uid_t owner;
    struct text cgroups;
    int64_t start_ns; /* since boot */
    uint64_t cpu_ns;
    uint64_t resident_bytes;
};

struct escaped_task {
    struct worker_task task;
    char *root;
    uint32_t *owners; /* ascending */
    size_t owner_count;
    char **job_paths; /* likewise */
    size_t job_count;

    struct owned_process *found;
    size_t count;
    size_t capacity;
    int64_t cost_ns;
};

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* This only saves reading most processes further. The main thread decides on the rest. */
static bool is_in_known_job(const struct escaped_task *scan, const struct text *cgroups)
{
    char *copy = alloc_string(text_string(cgroups));
    char *cursor = copy;
    bool is_found = false;
    for (char *path = NULL;
         !is_found && (path = (char *)process_next_cgroup(&cursor, &(bool){false})) != NULL;) {
        for (char *slash = strchr(path, '\0'); !is_found && slash != NULL;
             slash = strrchr(path, '/')) {
            *slash = '\0';
            is_found = bsearch(&path, scan->job_paths, scan->job_count, sizeof path,
                               compare_paths) != NULL;
        }
    }
    free(copy);
    return is_found;
}

static void examine(struct escaped_task *scan, int process_fd)
{
    struct stat directory;
    if (fstat(process_fd, &directory) != 0 ||
        bsearch(&directory.st_uid, scan->owners, scan->owner_count, sizeof *scan->owners,
                process_compare_pids) == NULL)
        return;
    struct owned_process process = {directory.st_uid};
    struct process_stat stat = {0};
    struct text status = {0};
    /* A process that is exiting has lost its memory, and then leaves its cgroup. */
    if (process_read(process_fd, "cgroup", CGROUP_BYTES, &process.cgroups) == 0 &&
        !is_in_known_job(scan, &process.cgroups) && process_read_stat(process_fd, &stat) == 0 &&
        process_read(process_fd, "status", STATUS_BYTES, &status) == 0 &&
        process_status_bytes(text_string(&status), "RssAnon", &process.resident_bytes)) {
        process.start_ns = process_start_ns(&stat);
        process.cpu_ns = stat.user_ns + stat.system_ns + stat.children_ns;
        scan->found = alloc_room(scan->found, &scan->capacity, scan->count + 1, sizeof process);
        scan->found[scan->count++] = process;
    } else {
        text_free(&process.cgroups);
    }
    text_free(&status);
}

static void scan_processes(struct worker_task *task)
{
    struct escaped_task *scan = (struct escaped_task *)task;
    int64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    size_t count = 0;
    uint32_t *pids = process_list_all_pids(scan->root, &count);
    for (size_t i = 0; i < count; i++) {
        int process_fd = process_open(scan->root, pids[i]);
        if (process_fd < 0)
            continue;
        examine(scan, process_fd);
        close(process_fd);
    }
    free(pids);
    scan->cost_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

/* Root has many processes in no job. */
static bool can_escape(const struct run *job)
{
    return job->group != NULL && job->owner != NULL && job->owner->uid != 0;
}

static void add_to_job(const struct escaped_task *scan, struct run *job)
{
    int64_t start_ns = clock_read(CLOCK_BOOTTIME) - run_age_ns(job);
    struct escaped_use use = {0};
    for (const struct owned_process *process = scan->found; process < scan->found + scan->count;
         process++) {
        if (process->owner == job->owner->uid && process->start_ns >= start_ns) {
            use.cpu_ns += process->cpu_ns;
            use.resident_bytes += process->resident_bytes;
        }
    }
    job->escaped = (struct escaped_use){MAX(use.cpu_ns, job->escaped.cpu_ns),
                                        MAX(use.resident_bytes, job->escaped.resident_bytes), true};
}

static void finish_scan(struct worker_task *task, void *context)
{
    struct escaped_task *scan = (struct escaped_task *)task;
    struct tracker *tracker = context;
    size_t kept = 0;
    for (size_t i = 0; i < scan->count; i++) {
        struct owned_process process = scan->found[i];
        if (tracker != NULL && pid_to_job_parse(tracker, process.cgroups.data).run == NULL)
            scan->found[kept++] = process;
        text_free(&process.cgroups);
    }
    scan->count = kept;
    if (tracker != NULL) {
        struct run *job = NULL;
        TAILQ_FOREACH (job, &tracker->jobs, job_link) {
            if (can_escape(job))
                add_to_job(scan, job);
        }
        tracker->escaped_scan.due_ns =
            clock_monotonic() + MIN(PAUSE_FACTOR * scan->cost_ns, MINUTE);
    }
    for (size_t i = 0; i < scan->job_count; i++)
        free(scan->job_paths[i]);
    free(scan->job_paths);
    free(scan->owners);
    free(scan->found);
    free(scan->root);
    free(scan);
}

void escaped_scan_if_due(struct tracker *tracker)
{
    size_t count = 0;
    const struct run *job = NULL;
    TAILQ_FOREACH (job, &tracker->jobs, job_link)
        count += can_escape(job) ? 1 : 0;
    if (count == 0 || clock_monotonic() < tracker->escaped_scan.due_ns)
        return;
    struct escaped_task *scan = alloc_zeroed(1, sizeof *scan);
    *scan = (struct escaped_task){{scan_processes, finish_scan, .queue = ESCAPED_QUEUE},
                                  alloc_string(tracker->config->root),
                                  .owners = alloc_zeroed(count, sizeof *scan->owners),
                                  .job_paths = alloc_zeroed(count, sizeof *scan->job_paths)};
    TAILQ_FOREACH (job, &tracker->jobs, job_link) {
        if (can_escape(job)) {
            scan->owners[scan->owner_count++] = job->owner->uid;
            scan->job_paths[scan->job_count++] = alloc_string(job->path);
        }
    }
    qsort(scan->owners, count, sizeof *scan->owners, process_compare_pids);
    qsort(scan->job_paths, count, sizeof *scan->job_paths, compare_paths);
    tracker->escaped_scan.due_ns = INT64_MAX;
    workers_submit(tracker->workers, &scan->task);
}
