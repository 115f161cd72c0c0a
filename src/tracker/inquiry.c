#include "tracker/inquiry.h"

#include "batch/gpu_list.h"
#include "cgroup/mounts.h"
#include "common/file.h"
#include "procfs/traffic.h"
#include "tracker/lineage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { ENVIRONMENT_BYTES = 4 << 20, PIDS_BYTES = 4 << 20, MAX_TRIES = 10, SPARE_FILES = 8 };

/* Its job is for the main thread alone, and null if the job has been freed. */
struct inquiry {
    struct errand errand;
    struct unit *job;
    const struct scheduler *scheduler;
    char *root;
    char *job_path;    /* its cgroup, or for traffic its directory */
    struct text paths; /* of the cgroup.procs files in that, each ended by a NUL */

    struct unit *asker; /* likewise: the step or job whose process it is */
    uint32_t pid;
    bool primary;
    bool for_details; /* and not for its GPUs alone */
    struct details details;

    struct traffic traffic;
    bool sampled;
};

static struct inquiry *new_inquiry(struct tracker *tracker, struct unit *job, struct errand errand)
{
    struct inquiry *inquiry = alloc_zeroed(1, sizeof *inquiry);
    errand.lane = job->owner != NULL ? job->owner->uid : 0;
    *inquiry = (struct inquiry){errand, job, job->scheduler, alloc_string(tracker->config->root)};
    return inquiry;
}

static void free_inquiry(struct inquiry *inquiry)
{
    details_free(&inquiry->details);
    traffic_free(&inquiry->traffic);
    text_free(&inquiry->paths);
    free(inquiry->job_path);
    free(inquiry->root);
    free(inquiry);
}

/* The pid may have passed to a stranger while the errand waited. */
static bool is_elsewhere(int process_fd, const char *job_path, struct text *content)
{
    bool elsewhere = process_read(process_fd, "cgroup", CGROUP_BYTES, content) == 0;
    bool unified = false;
    char *cursor = content->data;
    for (const char *path = NULL; (path = process_next_cgroup(&cursor, &unified)) != NULL;)
        elsewhere = elsewhere && !cgroup_path_within(path, job_path);
    return elsewhere;
}

/* Nothing but the scheduler's own variables leaves the worker. */
static void read_environment(struct errand *errand)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    struct text content = {0};
    int process_fd = process_open(inquiry->root, inquiry->pid);
    if (process_fd < 0)
        return;
    if (process_read(process_fd, "environ", ENVIRONMENT_BYTES, &content) == 0)
        inquiry->scheduler->details_from_task(
            &(struct environment){text_string(&content), content.length}, &inquiry->details);
    if (inquiry->details.stated != 0 && is_elsewhere(process_fd, inquiry->job_path, &content))
        details_free(&inquiry->details);
    close(process_fd);
    text_free(&content);
}

/* A step on another node inherits the batch script's list, which is of that script's node. A batch
 * script inherits that of a step which submitted it. */
static void take_gpus(struct unit *job, const struct inquiry *inquiry)
{
    struct text *asserted = &job->energy.asserted_gpus;
    if (inquiry->primary)
        gpu_list_merge(asserted, inquiry->details.texts[DETAIL_GPU_IDS]);
    else
        gpu_list_merge(asserted, inquiry->details.texts[DETAIL_STEP_GPU_IDS]);
}

static void take_environment(struct errand *errand, void *context)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    struct unit *job = context != NULL ? inquiry->job : NULL;
    if (job != NULL)
        job->environment_inquiry = NULL;
    if (job != NULL && inquiry->details.stated != 0) {
        take_gpus(job, inquiry);
        if (inquiry->asker != NULL)
            inquiry->asker->environment_was_read = true;
    }
    if (job != NULL && inquiry->details.stated != 0 && inquiry->for_details) {
        details_free(&job->task_details);
        job->task_details = inquiry->details;
        job->task_details_are_final = inquiry->primary;
        inquiry->details = (struct details){0};
    }
    free_inquiry(inquiry);
}

static bool is_primary(const struct unit *unit)
{
    return unit->primary || !unit->scheduler->has_steps;
}

static bool wants_details(const struct unit *unit)
{
    const struct unit *job = unit->job;
    bool second_best =
        job->task_details.stated == 0 &&
        (job->primary_step == NULL || job->primary_step->environment_tries == MAX_TRIES);
    return !job->task_details_are_final && (is_primary(unit) || second_best);
}

/* Each step may name other GPUs of the job's. */
static bool wants_gpus(const struct tracker *tracker, const struct unit *unit)
{
    const struct unit *job = unit->job;
    return (tracker->readings->gpu_count > 0 || job->energy.asserted_gpus.length > 0) &&
           !unit_is_job(unit) && !unit->housekeeping && !unit->environment_was_read &&
           !details_state(&job->hook_details, DETAIL_GPUS);
}

bool inquiry_wants_environment(const struct tracker *tracker, const struct unit *unit)
{
    return unit->scheduler->details_from_task != NULL && unit->environment_tries < MAX_TRIES &&
           (wants_details(unit) || wants_gpus(tracker, unit));
}

void inquire_environment(struct tracker *tracker, struct unit *unit, uint32_t pid)
{
    struct unit *job = unit->job;
    if (pid == 0 || job->environment_inquiry != NULL || !inquiry_wants_environment(tracker, unit) ||
        clock_monotonic() < unit->environment_retry_ns)
        return;
    /* A wrapper may yet exec the program that has the variables: try for two seconds. */
    unit->environment_retry_ns = clock_monotonic() + (2 * MILLISECOND << unit->environment_tries++);
    struct inquiry *inquiry =
        new_inquiry(tracker, job, (struct errand){read_environment, take_environment});
    inquiry->asker = unit;
    inquiry->for_details = wants_details(unit);
    inquiry->pid = pid;
    inquiry->primary = is_primary(unit);
    inquiry->job_path = alloc_string(job->path);
    job->environment_inquiry = inquiry;
    workers_send(tracker->workers, &inquiry->errand);
}

static void read_traffic(struct errand *errand)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    struct text pids = {0};
    struct text content = {0};
    int job_fd = open(inquiry->job_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t at = 0; job_fd >= 0 && at < inquiry->paths.length;
         at += strlen(inquiry->paths.data + at) + 1) {
        if (file_read_at(job_fd, inquiry->paths.data + at, PIDS_BYTES, &content) == 0)
            text_append(&pids, text_string(&content));
    }
    if (job_fd >= 0)
        close(job_fd);
    inquiry->sampled = traffic_sample(&inquiry->traffic, inquiry->root, text_string(&pids),
                                      inquiry->scheduler->daemon);
    text_free(&content);
    text_free(&pids);
}

/* What an earlier run of the agent counted, and no living process accounts for, has departed. */
static void show(struct figures *figures, enum field field, uint64_t total, uint64_t *departed)
{
    if (figures->values[field] > total)
        *departed += figures->values[field] - total;
    figures_raise(figures, field, total);
}

/* Moves the number of files that the traffic may keep open towards `wanted`, within the budget. */
static void allow_files(struct tracker *tracker, struct traffic *traffic, size_t wanted)
{
    struct descriptors *budget = &tracker->reader.descriptors;
    while (traffic->allowed_files < wanted && descriptors_room(budget, DESCRIPTOR_FILE) > 0 &&
           descriptors_take(budget, DESCRIPTOR_FILE))
        traffic->allowed_files++;
    for (; traffic->allowed_files > wanted; traffic->allowed_files--)
        descriptors_release(budget, DESCRIPTOR_FILE, -1);
    if (wanted == 0)
        traffic_close_files(traffic);
}

static void take_traffic(struct errand *errand, void *context)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    struct unit *job = context != NULL ? inquiry->job : NULL;
    if (context != NULL)
        allow_files(context, &inquiry->traffic,
                    job != NULL && job->group != NULL
                        ? MIN(inquiry->traffic.rows.count, inquiry->traffic.allowed_files)
                        : 0);
    if (job != NULL) {
        job->traffic_inquiry = NULL;
        job->traffic = inquiry->traffic;
        inquiry->traffic = (struct traffic){0};
    }
    /* Until a process has been read, 0 would be a guess. */
    if (job != NULL && inquiry->sampled && job->traffic.rows.count > 0) {
        struct process_io total = traffic_total(&job->traffic);
        show(&job->figures, FIELD_FS_READ, total.read_bytes, &job->traffic.departed.read_bytes);
        show(&job->figures, FIELD_FS_WRITE, total.write_bytes, &job->traffic.departed.write_bytes);
    }
    free_inquiry(inquiry);
}

static void list_files(const struct group *group, size_t hierarchy, int32_t *budget,
                       struct text *paths)
{
    int32_t own_budget = WALK_BUDGET;
    if (group->unit->group == group)
        budget = &own_budget;
    /* Where there are steps, the job's own directory holds the scheduler's processes at most. */
    if (group->place.role != ROLE_JOB || TAILQ_EMPTY(&group->node.children) ||
        !group->unit->scheduler->has_steps) {
        text_append(paths, ".");
        text_append(paths, group->node.cgroup.path + strlen(group->unit->job->path));
        text_append_bytes(paths, "/cgroup.procs", sizeof "/cgroup.procs");
    }

    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &group->node.children, sibling) {
        if (!lineage_may_visit(group_of(node), budget))
            break;
        if ((node->cgroup.present & hierarchy_bit(hierarchy)) != 0 &&
            group_of(node)->place.role != ROLE_DAEMON)
            list_files(group_of(node), hierarchy, budget, paths);
    }
}

void inquire_traffic(struct tracker *tracker, struct unit *job, int64_t max_age_ns)
{
    int64_t now_ns = clock_monotonic();
    hierarchy_set homes = job->group != NULL ? job->group->node.cgroup.present : 0;
    if (homes == 0 || job->traffic_inquiry != NULL || now_ns - job->traffic_asked_ns < max_age_ns)
        return;
    /* Slurm's v1 freezer has every process of a step in one directory. */
    static const enum controller preferred[] = {CONTROLLER_FREEZER, CONTROLLER_CPUACCT};
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        if ((homes & tracker->hierarchies.with[preferred[i]]) != 0)
            homes &= tracker->hierarchies.with[preferred[i]];
    }
    const struct hierarchy *mount = &tracker->hierarchies.items[hierarchy_first(homes)];
    char location[PATH_MAX];
    if (!cgroup_locate(mount, job->path, NULL, location))
        return;

    struct inquiry *inquiry =
        new_inquiry(tracker, job, (struct errand){read_traffic, take_traffic});
    inquiry->job_path = alloc_string(location);
    list_files(job->group, hierarchy_first(homes), NULL, &inquiry->paths);
    if (mount->live)
        allow_files(tracker, &job->traffic, job->traffic.rows.count + SPARE_FILES);
    inquiry->traffic = job->traffic;
    job->traffic = (struct traffic){0};
    job->traffic_inquiry = inquiry;
    job->traffic_asked_ns = now_ns;
    workers_send(tracker->workers, &inquiry->errand);
}

void inquiries_close_files(struct tracker *tracker, struct unit *job)
{
    allow_files(tracker, &job->traffic, 0);
}

void inquiries_abandon(struct unit *unit)
{
    struct unit *job = unit->job;
    if (job->environment_inquiry != NULL && job->environment_inquiry->asker == unit)
        job->environment_inquiry->asker = NULL;
    if (!unit_is_job(unit))
        return;
    if (job->environment_inquiry != NULL)
        job->environment_inquiry->job = NULL;
    if (job->traffic_inquiry != NULL)
        job->traffic_inquiry->job = NULL;
}
