#include "agent/energy/energy.h"
#include "agent/tracker/final_read.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/state.h"
#include "agent/tracker/totals.h"
#include "agent/tracker/tracker.h"
#include "common/file.h"
#include "common/log.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

/* In a job this young the CPU set may not be written yet, and its CPU use is not steady. */
#define YOUNG_JOB_NS (10 * SECOND)
#define CPU_SET_INTERVAL_NS MINUTE

static bool is_known_to_run(const struct run *job)
{
    const struct watch_node *node = NULL;
    TAILQ_FOREACH_REVERSE (node, &job->group->node.children, watch_children, sibling) {
        if (final_read_has_pidfd(group_of(node)->run))
            return true;
    }
    return final_read_has_pidfd(job);
}

static void scan_job(struct tracker *tracker, struct run *job, int64_t now_ns)
{
    struct job_activity *activity = &job->energy.activity;
    bool runs = is_known_to_run(job);
    if (!runs)
        state_update(tracker, job);
    activity->scanned_ns = now_ns;
    activity->is_empty = !runs && job->processes.level == STATE_EMPTY;
    activity->is_stale = !runs && state_is_stale(job);
}

bool activity_in_interval(struct tracker *tracker, struct run *job, struct span interval,
                          int64_t max_age_ns)
{
    struct job_activity *activity = &job->energy.activity;
    struct span active = suspension_last_active(job);
    if (job->energy.is_final || !job->life.listed || active.from_ns > interval.until_ns ||
        active.until_ns <= interval.from_ns)
        return false;
    int64_t now_ns = clock_monotonic();
    if (job->group != NULL && now_ns - activity->scanned_ns >= max_age_ns)
        scan_job(tracker, job, now_ns);
    return !activity->is_stale ||
           job->processes.active_ns > MIN(activity->scanned_ns, interval.from_ns);
}

/* A cgroup that nobody has confined has every CPU too, but only in its effective set. */
static bool has_own_cpu_set(const struct tracker *tracker, const struct run *job)
{
    const struct cgroup *cgroup = &job->group->node.cgroup;
    hierarchy_set candidates = cgroup->present & tracker->hierarchies.with[CONTROLLER_CPUSET];
    char path[PATH_MAX];
    struct text list = {0};
    bool has = candidates != 0 &&
               cgroup_file_path(&tracker->hierarchies.items[hierarchy_first(candidates)],
                                cgroup->path, "cpuset.cpus", path) &&
               file_read(path, 1, &list) >= 0 && isdigit((uint8_t)text_string(&list)[0]);
    text_free(&list);
    return has;
}

static void check_cpu_set(struct tracker *tracker, struct run *job)
{
    uint32_t node_cpus = totals_node_cpus(tracker);
    job->energy.activity.is_given_all = job->figures.values[FIELD_CPU_COUNT] == node_cpus &&
                                        totals_job_cpus(tracker, job) < node_cpus &&
                                        has_own_cpu_set(tracker, job);
}

static void read_usage(struct tracker *tracker, struct run *job, int64_t now_ns, bool is_young)
{
    struct job_activity *activity = &job->energy.activity;
    bool with_set = is_young || now_ns >= activity->cpu_set_due_ns;
    if (with_set)
        activity->cpu_set_due_ns = now_ns + CPU_SET_INTERVAL_NS;
    reading_update_run(tracker, job, FIELDS(CPU_USAGE) | (with_set ? FIELDS(CPU_COUNT) : 0));
    if (with_set)
        check_cpu_set(tracker, job);
    uint64_t usage_ns = job->figures.values[FIELD_CPU_USAGE];
    int64_t elapsed_ns = now_ns - MAX(activity->read_ns, job->energy.life.from_ns);
    /* A job that we did not see start may be far older than the times on its directory. */
    activity->has_rate = job->saw_start || activity->read_ns != 0;
    activity->busy_cpus = activity->has_rate && elapsed_ns > 0 && usage_ns > activity->read_usage_ns
                              ? (double)(usage_ns - activity->read_usage_ns) / (double)elapsed_ns
                              : 0;
    activity->read_usage_ns = usage_ns;
    activity->read_ns = now_ns;
}

/* Between reads the job is taken to go on as it did; the next read makes up for any error. */
static uint64_t usage_now(struct tracker *tracker, struct run *job, int64_t max_age_ns)
{
    const struct job_activity *activity = &job->energy.activity;
    if (job->group == NULL)
        return job->figures.values[FIELD_CPU_USAGE];
    int64_t now_ns = clock_monotonic();
    bool is_young = job->saw_start && now_ns - job->energy.life.from_ns < YOUNG_JOB_NS;
    if (is_young || !activity->has_rate || now_ns - activity->read_ns >= max_age_ns)
        read_usage(tracker, job, now_ns, is_young);
    return activity->read_usage_ns +
           (uint64_t)(activity->busy_cpus * (double)(now_ns - activity->read_ns));
}

/* A scheduler may count cores where the kernel counts threads, so a real CPU set comes first. */
static uint32_t count_cpus(struct tracker *tracker, const struct run *job)
{
    uint64_t in_set = job->figures.values[FIELD_CPU_COUNT];
    bool is_real = in_set < totals_node_cpus(tracker) || job->energy.activity.is_given_all;
    return in_set > 0 && is_real ? (uint32_t)in_set : MAX(totals_job_cpus(tracker, job), 1);
}

/* For a job that was present. Call it once for each of the node's intervals. */
static struct energy_share activity_share(struct tracker *tracker, struct run *job,
                                          struct span interval, int64_t max_age_ns)
{
    struct job_activity *activity = &job->energy.activity;
    struct span life = suspension_last_active(job);
    uint64_t usage_ns = usage_now(tracker, job, max_age_ns);
    if (activity->counted_ns == 0 && !job->saw_start)
        activity->counted_usage_ns = usage_ns;
    uint64_t new_ns =
        usage_ns > activity->counted_usage_ns ? usage_ns - activity->counted_usage_ns : 0;
    /* Some of it is from before the interval, if that is the first or follows a gap. */
    int64_t since_ns = span_overlap(life, (struct span){activity->counted_ns, interval.until_ns});
    activity->counted_usage_ns += new_ns;
    activity->counted_ns = interval.until_ns;
    return (struct energy_share){
        .life = life,
        .slots = count_cpus(tracker, job),
        .busy_ns = division_scale(new_ns, (double)span_overlap(life, interval), (double)since_ns),
        .is_estimate = job->energy.is_estimate,
    };
}

enum { JOBS_PER_SECOND = 32, MAX_AGE_S = 10, READS_BETWEEN_EVENTS = 64 };

/* The node and its GPUs are sampled together, and one look at a job serves them all. */
#define MIN_AGE_NS (10 * MILLISECOND)

/* How long a job may go unread: on a crowded node, more than one sample. */
static int64_t max_reading_age(const struct tracker *tracker)
{
    int64_t seconds = (int64_t)MIN(tracker->metered_count / JOBS_PER_SECOND, MAX_AGE_S);
    return seconds > 1 ? seconds * SECOND : MIN_AGE_NS;
}

static void divide(struct tracker *tracker, uint64_t energy_uj, struct span interval)
{
    size_t room = tracker->metered_count;
    struct run **jobs = alloc_zeroed(room + 1, sizeof(struct run *));
    struct energy_share *shares = alloc_zeroed(room + 1, sizeof *shares);
    size_t count = 0;
    /* Handling events can change the list, though it frees no job. */
    struct run *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        jobs[count++] = job;

    int64_t max_age_ns = max_reading_age(tracker);
    uint64_t events_due_at_reads = stats_get(STATS_FILE_READS) + READS_BETWEEN_EVENTS;
    count = 0;
    for (size_t i = 0; i < room; i++) {
        if (stats_get(STATS_FILE_READS) >= events_due_at_reads) {
            tracker_handle_events(tracker);
            events_due_at_reads = stats_get(STATS_FILE_READS) + READS_BETWEEN_EVENTS;
        }
        if (!activity_in_interval(tracker, jobs[i], interval, max_age_ns))
            continue;
        shares[count] = activity_share(tracker, jobs[i], interval, max_age_ns);
        jobs[count++] = jobs[i];
    }

    tracker->energy.total_uj += energy_uj;
    tracker->energy.unattributed_uj +=
        division_apportion(energy_uj, interval, totals_node_cpus(tracker), shares, count);
    for (size_t i = 0; i < count; i++) {
        struct job_energy *energy = &jobs[i]->energy;
        energy->total_uj += shares[i].share_uj;
        energy->measured_ns += (uint64_t)span_overlap(shares[i].life, interval);
        energy->is_estimate = shares[i].is_estimate;
    }
    free(shares);
    free(jobs);
}

static void mark_all_as_estimates(struct tracker *tracker)
{
    struct run *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        job->energy.is_estimate = job->energy.is_estimate || job->energy.measured_ns > 0;
}

/* At the node's samples, so that a job's total and its measured time move together. */
static void add_waiting_gpu_energy(struct tracker *tracker)
{
    if (tracker->readings->gpu_count == 0)
        return;
    struct node_energy *node = &tracker->energy;
    node->total_uj += node->waiting_uj;
    node->unattributed_uj += node->waiting_uj;
    node->waiting_uj = 0;
    struct run *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        job_energy_add_waiting(node, &job->energy);
}

static void attribute_node(struct energy_attribution *attribution, struct tracker *tracker)
{
    struct node_power node = attribution->next;
    struct node_power last = attribution->node;
    if (node.sampled_ns <= last.sampled_ns)
        return;
    attribution->node = node;
    add_waiting_gpu_energy(tracker);
    if (last.source != NULL && last.whole_node != node.whole_node)
        mark_all_as_estimates(tracker);
    uint64_t energy_uj = (uint64_t)MAX(node.energy_uj - last.energy_uj, 0);
    int64_t elapsed_ns = node.sampled_ns - last.sampled_ns;
    int64_t measured_ns = MIN(MAX(node.measured_ns - last.measured_ns, 0), elapsed_ns);
    if (node.includes_gpus)
        energy_uj =
            division_deduct(&attribution->gpu_deduction, energy_uj, measured_ns, elapsed_ns);
    else
        attribution->gpu_deduction = (struct gpu_deduction){0};
    divide(tracker, energy_uj, (struct span){node.sampled_ns - measured_ns, node.sampled_ns});
}

static void attribute_gpus(struct energy_attribution *attribution, struct tracker *tracker)
{
    const struct readings *readings = tracker->readings;
    for (size_t i = 0; i < readings->gpu_count; i++) {
        if (readings->gpus[i].sampled_ns > attribution->gpus[i].sampled_ns)
            attribution->gpu_deduction.fresh_uj +=
                gpu_attribute(tracker, &attribution->gpu_pids, &attribution->gpus[i], i,
                              max_reading_age(tracker));
    }
}

/* A source that has stopped answering is not waited for. */
static int64_t gpus_attributed_until(const struct energy_attribution *attribution,
                                     const struct readings *readings)
{
    int64_t until_ns = INT64_MAX;
    for (size_t i = 0; i < readings->gpu_count; i++) {
        if (readings->gpus[i].sampled_ns != NO_READING)
            until_ns = MIN(until_ns, attribution->gpus[i].sampled_ns);
    }
    return until_ns;
}

/*
 * Sources are read together, but answer in any order. The node's sample waits for the GPUs', though
 * not beyond its own next, or a whole sample of their energy would fall in the wrong interval.
 */
static void follow_node(struct energy_attribution *attribution, struct tracker *tracker)
{
    const struct readings *readings = tracker->readings;
    if (!node_has_energy(&readings->node)) {
        attribute_node(attribution, tracker);
        add_waiting_gpu_energy(tracker);
        return;
    }
    if (readings->node.sampled_ns > attribution->next.sampled_ns) {
        attribute_node(attribution, tracker);
        attribution->next = readings->node;
    }
    int64_t slack_ns = tracker->config->power.interval_ns / 2;
    if (gpus_attributed_until(attribution, readings) >= attribution->next.sampled_ns - slack_ns)
        attribute_node(attribution, tracker);
}

static void make_room_for_gpus(struct energy_attribution *attribution, size_t count)
{
    if (count > attribution->gpu_count)
        attribution->gpus = alloc_resized(attribution->gpus, count, sizeof *attribution->gpus);
    while (attribution->gpu_count < count)
        attribution->gpus[attribution->gpu_count++] = (struct gpu_attributed){0};
}

bool energy_attribute(struct energy_attribution *attribution, struct tracker *tracker,
                      bool readings_changed)
{
    const struct readings *readings = tracker->readings;
    if (!readings_changed && !attribution->gpu_pids.changed)
        return false;
    /* A job that has just ended must not be taken for final before these samples are attributed. */
    tracker->energy.attributed_ns = 0;
    tracker_catch_up(tracker);
    attribution->gpu_pids.changed = false;
    make_room_for_gpus(attribution, readings->gpu_count);
    /* The answer takes a moment, and the cards' samples can wait for it. */
    if (readings->gpu_count > 0 && !gpu_pids_update(&attribution->gpu_pids, tracker))
        attribute_gpus(attribution, tracker);
    follow_node(attribution, tracker);

    tracker->energy.attributed_ns =
        MIN(node_has_energy(&readings->node) ? attribution->node.sampled_ns : INT64_MAX,
            gpus_attributed_until(attribution, readings));
    for (struct run *job = TAILQ_FIRST(&tracker->metered_jobs), *next = NULL; job != NULL;
         job = next) {
        next = TAILQ_NEXT(job, energy_link);
        lifecycle_finish_energy(tracker, job);
    }
    return true;
}

void energy_attribution_free(struct energy_attribution *attribution)
{
    gpu_pids_free(&attribution->gpu_pids);
    free(attribution->gpus);
}
