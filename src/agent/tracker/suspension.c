#include "agent/tracker/suspension.h"

#include "agent/tracker/run.h"
#include "agent/tracker/saved_counters.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"

#include <inttypes.h>
#include <sys/param.h>

#define V1_FILE "freezer.state"
#define V2_FILE "cgroup.freeze"

bool suspension_is_set_by(const char *file)
{
    return strcmp(file, V1_FILE) == 0 || strcmp(file, V2_FILE) == 0;
}

/* Only the cgroups that root makes are read, since a user can freeze their own. */
static bool read_frozen(const struct tracker *tracker, const struct run *run)
{
    if (run->group == NULL || run->source == NULL)
        return false;
    const struct hierarchies *hierarchies = &tracker->hierarchies;
    const struct cgroup *cgroup = &run->source->node.cgroup;
    hierarchy_set freezers = cgroup->present & hierarchies_v1_with(hierarchies, CONTROLLER_FREEZER);
    freezers = freezers != 0 ? freezers : cgroup->present & hierarchies->unified;
    if (freezers == 0)
        return false;
    const struct hierarchy *hierarchy = &hierarchies->items[hierarchy_first(freezers)];
    char path[PATH_MAX];
    struct text state = {0};
    /* v1 says FREEZING until the last task has stopped, and then FROZEN. */
    bool is_frozen =
        cgroup_file_path(hierarchy, cgroup->path, hierarchy->unified ? V2_FILE : V1_FILE, path) &&
        file_read(path, 1, &state) >= 0 &&
        text_string(&state)[0] == (hierarchy->unified ? '1' : 'F');
    text_free(&state);
    return is_frozen;
}

/*
 * Slurm freezes each step and leaves the job's cgroup thawed. "scancel --signal STOP" can freeze
 * some steps too, but never extern, and that job keeps its allocation.
 */
static bool has_only_frozen_steps(struct tracker *tracker, const struct run *job)
{
    if (job->group == NULL || job->suspension.frozen_steps == 0)
        return false;
    const struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        struct run *step = group_of(node)->run;
        if (step != job && step->group != NULL && !step->suspension.is_frozen &&
            state_scan(tracker, step).level != STATE_EMPTY)
            return false;
    }
    return true;
}

static void set_suspended(struct tracker *tracker, struct run *run, bool is_suspended)
{
    struct suspension *suspension = &run->suspension;
    if (is_suspended == suspension_is_on(run))
        return;
    TRACE(TRACE_JOBS, RUN_FORMAT ": %s", RUN_ARGUMENTS(run),
          is_suspended ? "suspended" : "no longer suspended");
    int64_t now_ns = clock_monotonic();
    if (!is_suspended) {
        suspension->earlier_ns += now_ns - suspension->since_ns;
        suspension->resumed_ns = now_ns;
    }
    int64_t earliest_ns = MAX(suspension->resumed_ns, now_ns - run_age_ns(run));
    int64_t since_ns = MIN(MAX(now_ns - run->scheduler->freeze_delay_ns, earliest_ns), now_ns);
    suspension->since_ns = is_suspended ? since_ns : 0;
    saved_counters_save(tracker, run);
}

void suspension_update(struct tracker *tracker, struct run *run)
{
    struct run *job = run->job;
    bool is_frozen = read_frozen(tracker, run);
    if (run != job) {
        job->suspension.frozen_steps += (uint32_t)is_frozen - (uint32_t)run->suspension.is_frozen;
        set_suspended(tracker, run, is_frozen);
    }
    run->suspension.is_frozen = is_frozen;
    if (!tracker->stopping)
        set_suspended(tracker, job,
                      job->suspension.is_frozen || has_only_frozen_steps(tracker, job));
}

bool suspension_is_on(const struct run *run)
{
    return run->suspension.since_ns != 0;
}

int64_t suspension_total_ns(const struct run *run)
{
    return run->suspension.earlier_ns +
           (suspension_is_on(run) ? clock_monotonic() - run->suspension.since_ns : 0);
}

struct span suspension_last_active(const struct run *job)
{
    struct span life = job->energy.life;
    return (struct span){MAX(life.from_ns, job->suspension.resumed_ns),
                         suspension_is_on(job) ? job->suspension.since_ns : life.until_ns};
}

void suspension_format(const struct run *run, struct text *counters)
{
    int64_t total_ns = suspension_total_ns(run);
    if (total_ns > 0)
        text_append_format(counters, ";S %" PRId64 " %" PRId64, total_ns,
                           suspension_is_on(run) ? clock_monotonic() : 0);
}

/* A run that was suspended when the agent stopped, and still is, was so all along. */
void suspension_restore(struct run *run, const char *counters)
{
    const char *at = strstr(counters, ";S ");
    uint64_t total_ns = 0;
    uint64_t saved_ns = 0;
    uint64_t now_ns = (uint64_t)clock_monotonic();
    if (at == NULL || !scan_literal(&at, ";S ") || !scan_number(&at, &total_ns) ||
        !scan_literal(&at, " ") || !scan_number(&at, &saved_ns) || total_ns > now_ns ||
        saved_ns > now_ns)
        return;
    run->suspension.earlier_ns = (int64_t)total_ns;
    if (saved_ns != 0 && suspension_is_on(run))
        run->suspension.since_ns = (int64_t)saved_ns;
}
