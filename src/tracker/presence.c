#include "tracker/presence.h"

#include "common/file.h"
#include "tracker/endings.h"
#include "tracker/occupancy.h"
#include "tracker/reading.h"
#include "tracker/totals.h"

#include <ctype.h>
#include <sys/param.h>

/* Until then a job's CPU set may not be written yet, and its past says little of its future. */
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
    activity->is_empty = !runs && job->state == STATE_EMPTY;
    activity->is_stale = !runs && state_is_stale(job);
}

bool activity_in_interval(struct tracker *tracker, struct run *job, struct span interval,
                          int64_t max_age_ns)
{
    struct job_activity *activity = &job->energy.activity;
    if (job->energy.is_final || !job->listed || job->energy.life.from_ns > interval.until_ns ||
        job->energy.life.until_ns <= interval.from_ns)
        return false;
    int64_t now_ns = clock_monotonic();
    if (job->group != NULL && now_ns - activity->scanned_ns >= max_age_ns)
        scan_job(tracker, job, now_ns);
    return !activity->is_stale || job->active_ns > MIN(activity->scanned_ns, interval.from_ns);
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

struct energy_share activity_share(struct tracker *tracker, struct run *job, struct span interval,
                                   int64_t max_age_ns)
{
    struct job_activity *activity = &job->energy.activity;
    struct span life = job->energy.life;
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
