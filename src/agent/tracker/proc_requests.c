#include "agent/tracker/proc_requests.h"

#include "agent/batch/details.h"
#include "agent/cgroup/hierarchy.h"
#include "agent/procfs/fs_io.h"
#include "agent/procfs/program_times.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "common/file.h"
#include "common/log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { ENVIRONMENT_BYTES = 4 << 20, COMMAND_BYTES = 1024, PIDS_BYTES = 4 << 20 };
enum { MAX_TRIES = 10, SPARE_FILES = 8 };
/* Each request for I/O counters reads every process of the job. */
enum { PROCESSES_PER_SECOND = 10000, FEW_PROCESSES = 32, MIN_REQUESTS_PER_SECOND = 8 };
_Static_assert(FIELDS_FS == ((1U << PROCESS_IO_COUNT) - 1) << FIELD_FS_READ, "in the same order");

/* Its job is for the main thread alone, and null if the job has been freed. */
struct proc_request {
    struct worker_task task;
    struct run *job;
    const struct scheduler *scheduler;
    char *root;
    char *job_path;    /* its cgroup, or for I/O counters its directory */
    struct text paths; /* of the cgroup.procs files in that, each ended by a NUL */

    struct run *requester; /* likewise: the step or job whose process it is */
    char *job_id;
    uint32_t pid;
    bool primary;
    bool for_details; /* and not for its GPUs alone */
    struct details details;

    struct fs_io fs_io;
    bool after_exit;
    bool wants_mapped;
    bool sampled;
    uint64_t mapped_bytes;
    struct programs programs; /* what they used since the sample before */
};

static struct proc_request *new_request(struct tracker *tracker, struct run *job,
                                        struct worker_task task)
{
    struct proc_request *request = alloc_zeroed(1, sizeof *request);
    task.queue = job->owner != NULL ? job->owner->uid : 0;
    *request =
        (struct proc_request){task, job, job->scheduler, alloc_string(tracker->config->root)};
    return request;
}

static void free_request(struct proc_request *request)
{
    details_free(&request->details);
    fs_io_free(&request->fs_io);
    programs_free(&request->programs);
    text_free(&request->paths);
    free(request->job_path);
    free(request->job_id);
    free(request->root);
    free(request);
}

/* The pid may have passed to another process while the task waited. */
static bool is_elsewhere(int process_fd, const char *job_path, struct text *content)
{
    bool elsewhere = process_read(process_fd, "cgroup", CGROUP_BYTES, content) == 0;
    bool unified = false;
    char *cursor = content->data;
    for (const char *path = NULL; (path = process_next_cgroup(&cursor, &unified)) != NULL;)
        elsewhere = elsewhere && !cgroup_path_within(path, job_path);
    return elsewhere;
}

/* The first word after the interpreter's options, or null. */
static const char *find_script(const struct text *command)
{
    const char *end = text_string(command) + command->length;
    for (const char *word = text_string(command); (word += strlen(word) + 1) < end;) {
        if (word[0] != '-')
            return word;
    }
    return NULL;
}

/* Nothing but the scheduler's own variables leaves the worker. */
static void read_environment(struct worker_task *task)
{
    struct proc_request *request = (struct proc_request *)task;
    struct text content = {0};
    int process_fd = process_open(request->root, request->pid);
    if (process_fd < 0)
        return;
    struct text command = {0};
    /* In this order: if it still runs the script, no exec has replaced its environment. */
    if (process_read(process_fd, "environ", ENVIRONMENT_BYTES, &content) == 0) {
        if (request->primary)
            process_read(process_fd, "cmdline", COMMAND_BYTES, &command);
        request->scheduler->details_from_task(&(struct environment){text_string(&content),
                                                                    content.length, request->job_id,
                                                                    find_script(&command)},
                                              &request->details);
    }
    text_free(&command);
    if (request->details.known != 0 && is_elsewhere(process_fd, request->job_path, &content))
        details_free(&request->details);
    close(process_fd);
    text_free(&content);
}

/*
 * A step on another node inherits the batch script's list, which is of that script's node. A batch
 * script inherits that of a step which submitted it.
 */
static void merge_gpus(struct run *job, const struct proc_request *request)
{
    struct text *asserted = &job->energy.environment_gpus;
    if (request->primary)
        gpu_list_merge(asserted, request->details.texts[DETAIL_GPU_IDS]);
    else
        gpu_list_merge(asserted, request->details.texts[DETAIL_STEP_GPU_IDS]);
}

static void finish_environment(struct worker_task *task, void *context)
{
    struct proc_request *request = (struct proc_request *)task;
    struct run *job = context != NULL ? request->job : NULL;
    if (job != NULL)
        job->requests.environment = NULL;
    if (job != NULL && request->details.known != 0) {
        merge_gpus(job, request);
        site_policy_note_job(context, &request->details);
        if (request->requester != NULL)
            request->requester->requests.environment_was_read = true;
    }
    if (job != NULL && request->details.known != 0 && request->for_details) {
        details_free(&job->details.from_task);
        job->details.from_task = request->details;
        job->details.task_is_final = request->primary;
        request->details = (struct details){0};
    }
    if (job != NULL)
        lifecycle_report_change(context, job);
    free_request(request);
}

static bool is_primary(const struct run *run)
{
    return run->primary || !run->scheduler->has_steps;
}

static bool wants_details(const struct run *run)
{
    const struct run *job = run->job;
    bool second_best = job->details.from_task.known == 0 &&
                       (job->details.primary_step == NULL ||
                        job->details.primary_step->requests.environment_tries == MAX_TRIES);
    return !job->details.task_is_final && (is_primary(run) || second_best);
}

/* Each step may name other GPUs of the job's. */
static bool wants_gpus(const struct tracker *tracker, const struct run *run)
{
    const struct run *job = run->job;
    return (tracker->readings->gpu_count > 0 || job->energy.environment_gpus.length > 0) &&
           !run_is_job(run) && !run->is_extern && !run->requests.environment_was_read &&
           !details_has(&job->details.from_hook, DETAIL_GPUS);
}

bool proc_requests_want_environment(const struct tracker *tracker, const struct run *run)
{
    return run->scheduler->details_from_task != NULL &&
           run->requests.environment_tries < MAX_TRIES &&
           (wants_details(run) || wants_gpus(tracker, run));
}

void proc_request_environment(struct tracker *tracker, struct run *run, uint32_t pid)
{
    struct run *job = run->job;
    if (pid == 0 || job->requests.environment != NULL ||
        !proc_requests_want_environment(tracker, run) ||
        clock_monotonic() < run->requests.environment_retry_ns)
        return;
    /* A wrapper may yet exec the program that has the variables: try for two seconds. */
    run->requests.environment_retry_ns =
        clock_monotonic() + (2 * MILLISECOND << run->requests.environment_tries++);
    struct proc_request *request =
        new_request(tracker, job, (struct worker_task){read_environment, finish_environment});
    request->requester = run;
    request->for_details = wants_details(run);
    request->pid = pid;
    request->primary = is_primary(run);
    request->job_path = alloc_string(job->path);
    request->job_id = alloc_string(job->id);
    job->requests.environment = request;
    workers_submit(tracker->workers, &request->task);
}

static void read_fs_io(struct worker_task *task)
{
    struct proc_request *request = (struct proc_request *)task;
    struct text pids = {0};
    struct text content = {0};
    int job_fd =
        request->job_path != NULL ? open(request->job_path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    for (size_t at = 0; job_fd >= 0 && at < request->paths.length;
         at += strlen(request->paths.data + at) + 1) {
        if (file_read_at(job_fd, request->paths.data + at, PIDS_BYTES, &content) == 0)
            text_append(&pids, text_string(&content));
    }
    if (job_fd >= 0)
        close(job_fd);
    struct fs_io_rows before = request->fs_io.rows;
    before.items = alloc_zeroed(before.count + 1, sizeof *before.items);
    for (size_t i = 0; i < before.count; i++)
        before.items[i] = request->fs_io.rows.items[i];
    request->sampled = fs_io_sample(&request->fs_io,
                                    &(struct fs_io_query){request->root, text_string(&pids),
                                                          request->scheduler, request->after_exit});
    if (request->sampled)
        program_times_add(&request->programs, &before, &request->fs_io.rows);
    free(before.items);
    if (request->wants_mapped)
        request->mapped_bytes = fs_io_most_mapped(&request->fs_io, request->root);
    text_free(&content);
    text_free(&pids);
}

/* What the agent counted before a restart, less what live processes have, is of exited ones. */
static void update_fs_fields(struct run *job)
{
    struct process_io total = fs_io_total(&job->fs_io);
    for (size_t i = 0; i < PROCESS_IO_COUNT; i++) {
        enum field field = (enum field)(FIELD_FS_READ + i);
        figures_raise(&job->figures, field, total.bytes[i]);
        job->fs_io.departed.bytes[i] += job->figures.values[field] - total.bytes[i];
    }
}

/* A first sample has the whole time of live processes, which an earlier agent may have counted. */
static void update_programs(struct run *job, const struct programs *used)
{
    for (size_t i = 0; i < used->count; i++)
        (job->requests.has_sampled ? programs_add : programs_raise)(&job->programs,
                                                                    &used->items[i]);
    job->requests.has_sampled = true;
}

static bool has_read_a_process(const struct run *job)
{
    for (size_t i = 0; i < job->fs_io.rows.count; i++) {
        if (job->fs_io.rows.items[i].role == FS_IO_USER)
            return true;
    }
    return job->requests.finished_steps > 0;
}

bool proc_requests_fs_io_is_complete(const struct run *job)
{
    const struct proc_requests *requests = &job->requests;
    /* Steps may have come and gone before the agent started. */
    return job->saw_start && !requests->fs_io_has_gaps &&
           requests->finished_steps >= requests->ended_steps;
}

/*
 * Moves the number of files that the I/O counters may keep open towards `wanted`, within the
 * budget.
 */
static void allow_files(struct tracker *tracker, struct fs_io *fs_io, size_t wanted)
{
    struct descriptors *budget = &tracker->reader.descriptors;
    while (fs_io->allowed_files < wanted && descriptors_room(budget, DESCRIPTOR_FILE) > 0 &&
           descriptors_take(budget, DESCRIPTOR_FILE))
        fs_io->allowed_files++;
    for (; fs_io->allowed_files > wanted; fs_io->allowed_files--)
        descriptors_release(budget, DESCRIPTOR_FILE, -1);
    if (wanted == 0)
        fs_io_close_files(fs_io);
}

static void finish_fs_io(struct worker_task *task, void *context)
{
    struct proc_request *request = (struct proc_request *)task;
    struct run *job = context != NULL ? request->job : NULL;
    if (context != NULL)
        allow_files(context, &request->fs_io,
                    job != NULL && job->group != NULL
                        ? MIN(request->fs_io.rows.count, request->fs_io.allowed_files)
                        : 0);
    if (job != NULL) {
        job->requests.fs_io = NULL;
        job->fs_io = request->fs_io;
        request->fs_io = (struct fs_io){0};
    }
    if (job != NULL) {
        job->requests.finished_steps = fs_io_finished_steps(&job->fs_io);
        job->requests.fs_io_has_gaps = job->fs_io.has_lost_some || !request->sampled;
        TRACE(TRACE_READS,
              RUN_FORMAT ": I/O of %zu processes read; %zu of %zu ended steps are counted%s",
              RUN_ARGUMENTS(job), job->fs_io.rows.count, job->requests.finished_steps,
              job->requests.ended_steps,
              job->requests.fs_io_has_gaps ? "; some process went unread" : "");
        /* Until a process has been read, 0 would be a guess. */
        if (request->sampled && has_read_a_process(job))
            update_fs_fields(job);
        if (request->wants_mapped)
            memory_bound_set_mapped(job, request->mapped_bytes);
        if (memory_bound_awaits_read(job))
            reading_update_memory(context, job);
        if (request->sampled) {
            memory_bound_add_writes(job);
            update_programs(job, &request->programs);
        }
        if (job->requests.has_unread_exit)
            proc_request_fs_io_after_exit(context, job);
        if (run_is_over(job))
            lifecycle_report_change(context, job);
    }
    free_request(request);
}

static void list_files(const struct group *group, size_t hierarchy, int32_t *budget,
                       struct text *paths)
{
    int32_t own_budget = WALK_BUDGET;
    if (group->run->group == group)
        budget = &own_budget;
    text_append(paths, ".");
    text_append(paths, group->node.cgroup.path + strlen(group->run->job->path));
    text_append_bytes(paths, "/cgroup.procs", sizeof "/cgroup.procs");

    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &group->node.children, sibling) {
        if (!group_may_visit(group_of(node), budget))
            break;
        if ((node->cgroup.present & hierarchy_bit(hierarchy)) != 0)
            list_files(group_of(node), hierarchy, budget, paths);
    }
}

static void add_cgroups(struct tracker *tracker, struct run *job, struct proc_request *request)
{
    hierarchy_set candidates = job->group != NULL ? job->group->node.cgroup.present : 0;
    if (candidates == 0)
        return;
    /* Slurm's v1 freezer has every process of a step in one directory. */
    static const enum controller preferred[] = {CONTROLLER_FREEZER, CONTROLLER_CPUACCT};
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        if ((candidates & tracker->hierarchies.with[preferred[i]]) != 0)
            candidates &= tracker->hierarchies.with[preferred[i]];
    }
    const struct hierarchy *mount = &tracker->hierarchies.items[hierarchy_first(candidates)];
    char location[PATH_MAX];
    if (!cgroup_file_path(mount, job->path, NULL, location))
        return;
    request->job_path = alloc_string(location);
    list_files(job->group, hierarchy_first(candidates), NULL, &request->paths);
    if (mount->live)
        allow_files(tracker, &job->fs_io, job->fs_io.rows.count + SPARE_FILES);
}

void proc_request_fs_io(struct tracker *tracker, struct run *job, int64_t max_age_ns)
{
    int64_t now_ns = clock_monotonic();
    if ((job->group == NULL && !job->requests.has_unread_exit) || job->requests.fs_io != NULL ||
        now_ns - job->requests.fs_io_asked_ns < max_age_ns || tracker->stopping)
        return;
    struct proc_request *request =
        new_request(tracker, job, (struct worker_task){read_fs_io, finish_fs_io});
    add_cgroups(tracker, job, request);
    request->after_exit = job->requests.has_unread_exit;
    request->wants_mapped = memory_bound_wants_mapped(job);
    request->fs_io = job->fs_io;
    job->fs_io = (struct fs_io){0};
    job->requests.fs_io = request;
    job->requests.fs_io_asked_ns = now_ns;
    job->requests.has_unread_exit = false;
    workers_submit(tracker->workers, &request->task);
}

void proc_request_fs_io_soon(struct tracker *tracker, struct run *job)
{
    size_t per_second = MAX(PROCESSES_PER_SECOND / MAX(job->fs_io.rows.count, FEW_PROCESSES),
                            MIN_REQUESTS_PER_SECOND);
    if (job->requests.fs_io == NULL &&
        !event_rate_exceeds(&job->requests.fs_io_rate, (uint32_t)per_second))
        proc_request_fs_io(tracker, job, 0);
}

void proc_request_fs_io_after_exit(struct tracker *tracker, struct run *job)
{
    job->requests.has_unread_exit = true;
    proc_request_fs_io_soon(tracker, job);
}

void proc_requests_close_files(struct tracker *tracker, struct run *job)
{
    allow_files(tracker, &job->fs_io, 0);
}

void proc_requests_cancel(struct run *run)
{
    struct run *job = run->job;
    if (job->requests.environment != NULL && job->requests.environment->requester == run)
        job->requests.environment->requester = NULL;
    if (!run_is_job(run))
        return;
    if (job->requests.environment != NULL)
        job->requests.environment->job = NULL;
    if (job->requests.fs_io != NULL)
        job->requests.fs_io->job = NULL;
}
