#include "tracker/presence.h"

#include "common/file.h"
#include "tracker/endings.h"
#include "tracker/occupancy.h"
#include "tracker/reading.h"
#include "tracker/totals.h"

#include <ctype.h>
#include <sys/param.h>

/* Until then a job's CPU set may not be written yet, and its past says little of its future. */
#define YOUTH_NS (10 * SECOND)
#define CPU_SET_INTERVAL_NS MINUTE

static bool is_known_to_run(const struct unit *job)
{
    const struct watch_node *node = NULL;
    TAILQ_FOREACH_REVERSE (node, &job->group->node.children, watch_children, sibling) {
        if (endings_is_armed(group_of(node)->unit))
            return true;
    }
    return endings_is_armed(job);
}

static void look(struct tracker *tracker, struct unit *job, int64_t now_ns)
{
    struct presence *presence = &job->energy.presence;
    bool runs = is_known_to_run(job);
    if (!runs)
        occupancy_update(tracker, job);
    presence->looked_ns = now_ns;
    presence->is_empty = !runs && job->occupancy == OCCUPANCY_EMPTY;
    presence->is_stale = !runs && occupancy_is_stale(job);
}

bool presence_holds(struct tracker *tracker, struct unit *job, struct span interval,
                    int64_t patience_ns)
{
    struct presence *presence = &job->energy.presence;
    if (job->energy.is_final || !job->listed || job->energy.life.from_ns > interval.until_ns ||
        job->energy.life.until_ns <= interval.from_ns)
        return false;
    int64_t now_ns = clock_monotonic();
    if (job->group != NULL && now_ns - presence->looked_ns >= patience_ns)
        look(tracker, job, now_ns);
    return !presence->is_stale || job->active_ns > MIN(presence->looked_ns, interval.from_ns);
}

/* A cgroup that nobody has confined has every CPU too, but only in its effective set. */
static bool has_own_cpu_set(const struct tracker *tracker, const struct unit *job)
{
    const struct cgroup *cgroup = &job->group->node.cgroup;
    hierarchy_set homes = cgroup->present & tracker->hierarchies.with[CONTROLLER_CPUSET];
    char path[PATH_MAX];
    struct text list = {0};
    bool has = homes != 0 &&
               cgroup_locate(&tracker->hierarchies.items[hierarchy_first(homes)], cgroup->path,
                             "cpuset.cpus", path) &&
               file_read(path, 1, &list) >= 0 && isdigit((uint8_t)text_string(&list)[0]);
    text_free(&list);
    return has;
}

static void review_cpu_set(struct tracker *tracker, struct unit *job)
{
    uint32_t node_cpus = totals_node_cpus(tracker);
    job->energy.presence.is_given_all = job->figures.values[FIELD_CPU_COUNT] == node_cpus &&
                                        totals_job_cpus(tracker, job) < node_cpus &&
                                        has_own_cpu_set(tracker, job);
}

static void read_usage(struct tracker *tracker, struct unit *job, int64_t now_ns, bool is_young)
{
    struct presence *presence = &job->energy.presence;
    bool with_set = is_young || now_ns >= presence->cpu_set_due_ns;
    if (with_set)
        presence->cpu_set_due_ns = now_ns + CPU_SET_INTERVAL_NS;
    reading_unit(tracker, job, FIELDS(CPU_USAGE) | (with_set ? FIELDS(CPU_COUNT) : 0));
    if (with_set)
        review_cpu_set(tracker, job);
    uint64_t usage_ns = job->figures.values[FIELD_CPU_USAGE];
    int64_t elapsed_ns = now_ns - MAX(presence->read_ns, job->energy.life.from_ns);
    /* A job that we did not see start may be far older than the times on its directory. */
    presence->has_rate = job->witnessed || presence->read_ns != 0;
    presence->busy_cpus = presence->has_rate && elapsed_ns > 0 && usage_ns > presence->read_usage_ns
                              ? (double)(usage_ns - presence->read_usage_ns) / (double)elapsed_ns
                              : 0;
    presence->read_usage_ns = usage_ns;
    presence->read_ns = now_ns;
}

/* Between reads the job is taken to go on as it did; the next read makes up for any error. */
static uint64_t usage_now(struct tracker *tracker, struct unit *job, int64_t patience_ns)
{
    const struct presence *presence = &job->energy.presence;
    if (job->group == NULL)
        return job->figures.values[FIELD_CPU_USAGE];
    int64_t now_ns = clock_monotonic();
    bool is_young = job->witnessed && now_ns - job->energy.life.from_ns < YOUTH_NS;
    if (is_young || !presence->has_rate || now_ns - presence->read_ns >= patience_ns)
        read_usage(tracker, job, now_ns, is_young);
    return presence->read_usage_ns +
           (uint64_t)(presence->busy_cpus * (double)(now_ns - presence->read_ns));
}

/* A scheduler may count cores where the kernel counts threads, so a real CPU set comes first. */
static uint32_t count_cpus(struct tracker *tracker, const struct unit *job)
{
    uint64_t in_set = job->figures.values[FIELD_CPU_COUNT];
    bool is_real = in_set < totals_node_cpus(tracker) || job->energy.presence.is_given_all;
    return in_set > 0 && is_real ? (uint32_t)in_set : MAX(totals_job_cpus(tracker, job), 1);
}

struct stake presence_stake(struct tracker *tracker, struct unit *job, struct span interval,
                            int64_t patience_ns)
{
    struct presence *presence = &job->energy.presence;
    struct span life = job->energy.life;
    uint64_t usage_ns = usage_now(tracker, job, patience_ns);
    if (presence->counted_ns == 0 && !job->witnessed)
        presence->counted_usage_ns = usage_ns;
    uint64_t new_ns =
        usage_ns > presence->counted_usage_ns ? usage_ns - presence->counted_usage_ns : 0;
    /* Some of it is from before the interval, if that is the first or follows a gap. */
    int64_t since_ns = span_overlap(life, (struct span){presence->counted_ns, interval.until_ns});
    presence->counted_usage_ns += new_ns;
    presence->counted_ns = interval.until_ns;
    return (struct stake){
        .life = life,
        .units = count_cpus(tracker, job),
        .busy_ns = division_scale(new_ns, (double)span_overlap(life, interval), (double)since_ns),
        .is_estimate = job->energy.is_estimate,
    };
}
