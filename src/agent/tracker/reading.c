#include "agent/tracker/reading.h"

#include "agent/tracker/percpu_perf.h"
#include "common/clock.h"
#include "common/log.h"

#include <stdlib.h>

enum { EVENT_COUNT = 3, LIMIT_COUNT = 4, OTHER_DIRECTORY_COST = 32, MAX_FLUSHES_PER_SECOND = 50 };
_Static_assert(FIELDS_EVENTS == ((1U << EVENT_COUNT) - 1) << FIELD_OOM_KILLS, "events adjoin");
_Static_assert(FIELDS_LIMITS == (FIELD_BIT(LIMIT_COUNT) - 1) << FIELD_MEMORY_LIMIT,
               "limits adjoin");

/* What a group's own files said. */
struct own_values {
    uint64_t round;
    field_set fresh;  /* read in that round */
    field_set summed; /* and totalled over the descendants */
    field_set ever_read;
    field_set ever_found;
    field_set interrupted;
    field_set failed;
    uint64_t node_kills; /* when its own were last read; 0 if unknown */
    uint64_t limits[LIMIT_COUNT];
    uint64_t events[EVENT_COUNT];
    uint64_t departed_events[EVENT_COUNT];
    uint64_t total_events[EVENT_COUNT];
};

bool group_may_visit(const struct group *group, int32_t *budget)
{
    if (group->place.role == ROLE_TASK || group->place.role == ROLE_INSIDE)
        *budget -= group->place.role == ROLE_TASK ? 1 : OTHER_DIRECTORY_COST;
    return *budget >= 0 || batch_is_structural(&group->place);
}

static struct own_values *own_values_of(struct group *group)
{
    if (group->own_values == NULL)
        group->own_values = alloc_zeroed(1, sizeof *group->own_values);
    return group->own_values;
}

static struct own_values *read_own(struct tracker *tracker, struct group *group, field_set wanted)
{
    struct own_values *own = own_values_of(group);
    if (own->round < tracker->round) {
        own->round = tracker->round;
        own->fresh = 0;
        own->summed = 0;
    }
    const struct kill_count *kills = &tracker->node_kills;
    uint64_t steady_kills = kills->steady_round == tracker->round ? kills->count : 0;
    if (steady_kills != 0 && own->node_kills == steady_kills)
        own->fresh |= FIELDS(OOM_KILLS);
    wanted &= ~own->fresh;
    if (wanted == 0)
        return own;

    struct sample *sample = &tracker->side_sample;
    struct cgroup *cgroup = &group->node.cgroup;
    reader_read(&tracker->reader, cgroup, wanted & reader_local_fields(&tracker->reader, cgroup),
                sample);
    for (field_set rest = wanted; rest != 0; rest &= rest - 1) {
        enum field field = field_first(rest);
        bool found = (sample->found & FIELD_BIT(field)) != 0;
        if ((FIELDS_LIMITS & FIELD_BIT(field)) != 0)
            own->limits[field - FIELD_MEMORY_LIMIT] = found ? sample->values[field] : UNLIMITED;
        else if (found && sample->values[field] > own->events[field - FIELD_OOM_KILLS])
            own->events[field - FIELD_OOM_KILLS] = sample->values[field];
    }
    if ((wanted & sample->found & FIELDS(OOM_KILLS)) != 0)
        own->node_kills = steady_kills;
    own->fresh |= wanted;
    own->ever_read |= wanted;
    own->ever_found |= sample->found & wanted;
    own->interrupted = (own->interrupted & ~wanted) | (sample->interrupted & wanted);
    own->failed = (own->failed & ~wanted) | (sample->failed & wanted);
    return own;
}

static void read_limits(struct tracker *tracker, struct group *group, field_set wanted,
                        bool for_run, struct sample *sample)
{
    uint64_t *tightest = &sample->values[FIELD_MEMORY_LIMIT];
    field_set interrupted = 0;
    field_set failed = 0;
    for (struct group *ancestor = group; ancestor != NULL;
         ancestor = group_of(ancestor->node.parent)) {
        const struct own_values *own = ancestor->own_values;
        if (!for_run || ancestor->run != NULL || own == NULL || (wanted & ~own->ever_read) != 0)
            own = read_own(tracker, ancestor, wanted);
        for (field_set rest = wanted; rest != 0; rest &= rest - 1) {
            size_t limit = field_first(rest) - FIELD_MEMORY_LIMIT;
            if (ancestor == group || own->limits[limit] < tightest[limit])
                tightest[limit] = own->limits[limit];
        }
        interrupted |= own->interrupted & wanted;
        failed |= own->failed & wanted;
    }
    sample->found |= wanted & ~(interrupted | failed);
    sample->interrupted |= interrupted & ~failed;
}

static const struct own_values *sum_events(struct tracker *tracker, struct group *group,
                                           field_set wanted, int32_t *budget)
{
    struct own_values *own = read_own(tracker, group, wanted);
    if ((wanted & ~own->summed) == 0)
        return own;

    int32_t own_budget = WALK_BUDGET;
    if (group->run == NULL || group->run->group == group)
        budget = &own_budget;
    for (size_t i = 0; i < EVENT_COUNT; i++)
        own->total_events[i] = own->events[i] + own->departed_events[i];

    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &group->node.children, sibling) {
        struct group *child = group_of(node);
        if (!group_may_visit(child, budget)) {
            if (stats_add(STATS_LIMIT_DESCENDANTS, 1) == 1)
                log_message("%s has too many descendants to count the memory events of all",
                            group->node.cgroup.path);
            break;
        }
        if (child->own_values == NULL &&
            (reader_local_fields(&tracker->reader, &node->cgroup) & wanted) == 0)
            continue;
        const struct own_values *below = sum_events(tracker, child, wanted, budget);
        for (size_t i = 0; i < EVENT_COUNT; i++)
            own->total_events[i] += below->total_events[i];
    }
    own->summed = wanted;
    return own;
}

static void read_events(struct tracker *tracker, struct group *group, field_set wanted,
                        struct sample *sample)
{
    int32_t budget = WALK_BUDGET;
    const struct own_values *own = sum_events(tracker, group, wanted, &budget);
    for (field_set rest = wanted & ~own->failed; rest != 0; rest &= rest - 1) {
        enum field field = field_first(rest);
        sample->values[field] = own->total_events[field - FIELD_OOM_KILLS];
        if ((own->ever_found & FIELD_BIT(field)) != 0 || sample->values[field] > 0)
            sample->found |= FIELD_BIT(field);
    }
}

/*
 * Adds the `wanted` limits and events to `sample`. For a run, the limits above its job are those
 * last seen, so that its fetch never reads above the job.
 */
static void inherited_read(struct tracker *tracker, struct group *group, field_set wanted,
                           bool for_run, struct sample *sample)
{
    if ((wanted & FIELDS_EVENTS) != 0)
        read_events(tracker, group, wanted & FIELDS_EVENTS, sample);
    if ((wanted & FIELDS_LIMITS) != 0)
        read_limits(tracker, group, wanted & FIELDS_LIMITS, for_run, sample);
}

void inherited_count_node_kills(struct tracker *tracker)
{
    uint64_t count = 0;
    /* A captured tree's files change with no kill. */
    bool known = tracker->config->root[0] == '\0' && node_read_oom_kills(&tracker->node, &count);

    /* The kernel counts a kill for the node just before it does for the cgroup. */
    struct kill_count *kills = &tracker->node_kills;
    if (!known || kills->count != count + 1)
        *kills = (struct kill_count){known ? count + 1 : 0, clock_monotonic()};
    else if (clock_monotonic() - kills->changed_ns > SECOND)
        kills->steady_round = tracker->round;
    kills->read_ns = clock_monotonic();
}

bool inherited_node_may_have_killed(struct tracker *tracker, int64_t since_ns)
{
    const struct kill_count *kills = &tracker->node_kills;
    if (clock_monotonic() - kills->read_ns > SECOND / 10)
        inherited_count_node_kills(tracker);
    return kills->count == 0 || kills->changed_ns > since_ns - SECOND;
}

void inherited_reread_ancestors(struct tracker *tracker, struct group *job)
{
    field_set limits = reader_local_fields(&tracker->reader, &job->node.cgroup) & FIELDS_LIMITS;
    for (struct watch_node *node = job->node.parent; node != NULL && limits != 0;
         node = node->parent)
        read_own(tracker, group_of(node), limits);
}

void inherited_reread_limits(struct tracker *tracker, struct group *group)
{

    if (group->own_values != NULL)
        read_own(tracker, group, group->own_values->ever_read & FIELDS_LIMITS);
}

void inherited_add_departed(struct group *group, enum field event, uint64_t count)
{
    if (count == 0)
        return;
    own_values_of(group)->departed_events[event - FIELD_OOM_KILLS] += count;
    group->own_values->summed = 0;
}

void inherited_memory_directory_removed(struct group *group)
{
    for (size_t i = 0; group->own_values != NULL && i < EVENT_COUNT; i++) {
        group->own_values->departed_events[i] += group->own_values->events[i];
        group->own_values->events[i] = 0;
    }
}

void inherited_group_removed(struct group *group)
{
    if (group->own_values == NULL)
        return;
    for (size_t i = 0; group->node.parent != NULL && i < EVENT_COUNT; i++)
        inherited_add_departed(group_of(group->node.parent), (enum field)(FIELD_OOM_KILLS + i),
                               group->own_values->departed_events[i]);
    free(group->own_values);
    group->own_values = NULL;
}

static struct sample *read_sample(struct tracker *tracker, struct group *group, field_set wanted,
                                  bool for_run)
{
    struct cgroup *cgroup = &group->node.cgroup;
    field_set local = wanted & (FIELDS_LIMITS | FIELDS_EVENTS);
    if (local != 0)
        local &= reader_local_fields(&tracker->reader, cgroup);
    reader_read(&tracker->reader, cgroup, wanted & ~local, &tracker->sample);
    inherited_read(tracker, group, local, for_run, &tracker->sample);
    return &tracker->sample;
}

/* Replaces each wanted peak by its gauge, and drops the other fields that no file holds. */
static field_set fields_in_files(field_set wanted)
{
    for (size_t i = 0; i < PEAK_COUNT; i++) {
        if ((wanted & FIELD_BIT(sampled_peaks[i].peak)) != 0)
            wanted |= FIELD_BIT(sampled_peaks[i].gauge);
    }
    return wanted & ~FIELDS_TRACKED;
}

void reading_update_group(struct tracker *tracker, struct group *group, field_set wanted)
{
    if (group->figures == NULL)
        group->figures = alloc_zeroed(1, sizeof *group->figures);
    struct figures *figures = group->figures;
    wanted = fields_in_files(wanted);
    const struct sample *sample = read_sample(tracker, group, wanted, false);
    figures_merge(figures, wanted, sample);

    const struct run *run = group->run;
    for (size_t i = 0; i < PEAK_COUNT; i++) {
        struct sampled_peak row = sampled_peaks[i];
        if ((sample->found & FIELD_BIT(row.gauge)) == 0)
            continue;
        figures_raise(figures, row.peak, sample->values[row.gauge]);
        if (run != NULL && run->source == group && figures_has(&run->figures, row.peak))
            figures_raise(figures, row.peak, run->figures.values[row.peak]);
    }
}

static void track_usage_growth(struct run *run, const struct sample *sample)
{
    run->sampler.needed_read_ns = clock_monotonic();
    if ((sample->found & FIELDS(MEMORY_USAGE)) != 0) {
        uint64_t usage = sample->values[FIELD_MEMORY_USAGE];
        if (usage > run->sampler.needed_read_usage + run->sampler.needed_read_usage / 64 +
                        USAGE_NOISE_BYTES)
            run->sampler.needed_grew_ns = run->sampler.needed_read_ns;
        run->sampler.needed_read_usage = usage;
    }
}

/* An empty cgroup says nothing about a peak, so a step that was never seen running has none. */
static void raise_peaks(struct run *run, const struct sample *sample)
{
    bool in_use = (sample->found & FIELDS(NEEDED)) != 0 && sample->values[FIELD_NEEDED] > 0;
    for (size_t i = 0; i < PEAK_COUNT; i++) {
        struct sampled_peak row = sampled_peaks[i];
        uint64_t value = sample->values[row.gauge];
        if ((sample->found & FIELD_BIT(row.gauge)) == 0 || (value == 0 && !in_use) ||
            (run->final_read.is_done && !figures_has(&run->figures, row.peak)))
            continue;
        figures_raise(&run->figures, row.peak, value);
        figures_raise(&run->job->figures, row.peak, value);
    }
}

/* On v2 a cgroup without the cpuset controller has the CPUs of its nearest ancestor with one. */
static void inherit_cpus(struct tracker *tracker, struct run *run)
{
    for (struct group *ancestor = run->source;
         ancestor != run->job->group && !figures_has(&run->figures, FIELD_CPU_COUNT) &&
         (ancestor->node.cgroup.present & ~tracker->hierarchies.unified) == 0;) {
        ancestor = group_of(ancestor->node.parent);
        reader_read(&tracker->reader, &ancestor->node.cgroup, FIELDS(CPU_COUNT),
                    &tracker->side_sample);
        figures_merge(&run->figures, FIELDS(CPU_COUNT), &tracker->side_sample);
    }
}

static void unset_uncertain_kills(struct run *run)
{
    if (run->may_lack_kills && run->figures.values[FIELD_OOM_KILLS] == 0)
        figures_unset(&run->figures, FIELDS(OOM_KILLS));
}

void reading_step_was_missed(struct tracker *tracker, struct run *step)
{
    if (hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_MEMORY) == 0)
        return;
    inherited_count_node_kills(tracker);
    reading_new_round(tracker);
    if (tracker->node_kills.changed_ns >= step->job->energy.life.from_ns)
        step->job->may_lack_kills = true;
    unset_uncertain_kills(step->job);
}

/*
 * The kernel brings memory.stat up to date for a reader only if it has counted enough changes to
 * that cgroup, and an earlier read can upset the count. An ancestor has a count of its own.
 */
static void catch_up_stat(struct tracker *tracker, struct run *run, field_set wanted)
{
    for (struct watch_node *node = run->source->node.parent;
         node != NULL && (run->bound.lagging_since_ns == 0 || run->final_read.is_done) &&
         memory_bound_stat_lags(&tracker->node, run, &tracker->sample) &&
         !event_rate_exceeds(&tracker->stat_flush_rate, MAX_FLUSHES_PER_SECOND);
         node = node->parent) {
        struct sample *again = &tracker->side_sample;
        reader_read(&tracker->reader, &node->cgroup, FIELDS(ANON), again);
        reader_read(&tracker->reader, &run->source->node.cgroup, wanted & ~FIELDS_LIMITS, again);
        if ((again->interrupted | again->failed) != 0)
            return;
        for (field_set rest = again->found; rest != 0; rest &= rest - 1)
            tracker->sample.values[field_first(rest)] = again->values[field_first(rest)];
    }
}

static bool scheduler_counts_cpu_on_v1(const struct tracker *tracker, const struct run *run)
{
    hierarchy_set accounting = hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
    for (const struct watch_node *node = run->job->group->node.parent;
         group_of(node)->place.role == ROLE_TREE; node = node->parent) {
        if ((node->cgroup.present & accounting) != 0)
            return true;
    }
    return false;
}

/* An allocation in which nothing has run may have no cpuacct directory. It has used no CPU time. */
static void count_idle_allocation(struct tracker *tracker, struct run *run, field_set wanted,
                                  struct sample *sample)
{
    field_set times = FIELDS(CPU_USAGE) | FIELDS(CPU_USER) | FIELDS(CPU_SYSTEM);
    if (run->processes.has_had_work && (run->saw_start || run->is_extern) &&
        !run->final_read.has_cpu_counter) {
        figures_unset(&run->figures, times);
    } else if (final_read_is_of_idle_allocation(run) && scheduler_counts_cpu_on_v1(tracker, run)) {
        for (field_set rest = wanted & times; rest != 0; rest &= rest - 1)
            sample->values[field_first(rest)] = 0;
        sample->found |= wanted & times;
    }
}

/* memory.stat can catch up after a run has finished, and what was saved then must not be behind. */
static void merge_sample(struct tracker *tracker, struct run *run, field_set wanted,
                         const struct sample *sample)
{
    field_set compared = run->final_read.has_finished ? FIELDS_NUMBERS & FIELDS_RISING : 0;
    for (field_set rest = sample->found & wanted & compared; rest != 0; rest &= rest - 1) {
        if (sample->values[field_first(rest)] > run->figures.values[field_first(rest)])
            lifecycle_report_change(tracker, run);
    }
    figures_merge(&run->figures, wanted, sample);
}

field_set reading_update_run(struct tracker *tracker, struct run *run, field_set wanted)
{
    if (run->source == NULL || run->final_read.uses_saved_figures)
        return 0;
    bool divided = (wanted & FIELDS(PERCPU)) != 0 && run->perf != NULL;
    bool for_bound = (wanted & FIELDS(NEEDED_PEAK)) != 0;
    wanted = fields_in_files(for_bound ? wanted | memory_bound_fields(run) : wanted);
    if (divided)
        wanted = (wanted & ~FIELDS(PERCPU)) | FIELDS(CPU_USAGE);

    struct sample *sample = read_sample(tracker, run->source, wanted, true);
    count_idle_allocation(tracker, run, wanted, sample);
    if (for_bound)
        catch_up_stat(tracker, run, memory_bound_fields(run));
    uint64_t kills = run->figures.values[FIELD_OOM_KILLS];
    merge_sample(tracker, run, wanted, sample);
    if (run->figures.values[FIELD_OOM_KILLS] > kills) {
        run->job->sampler.has_new_kills |= !run_is_job(run);
        memory_bound_note_kill(run->job);
    }
    unset_uncertain_kills(run);
    if (divided)
        percpu_perf_divide(run);
    if ((sample->found & FIELDS(NEEDED)) != 0)
        track_usage_growth(run, sample);
    raise_peaks(run, sample);
    if (for_bound)
        memory_bound_update(&tracker->node, run, sample);
    if ((wanted & FIELDS(CPU_COUNT) & ~(sample->interrupted | sample->failed)) != 0)
        inherit_cpus(tracker, run);
    return sample->found & wanted;
}

void reading_update_memory(struct tracker *tracker, struct run *run)
{
    reading_new_round(tracker);
    reading_update_run(tracker, run, FIELDS_PEAKS);
}

void reading_update_percpu(struct tracker *tracker, struct run *run, bool only_if_few)
{
    if (!percpu_perf_applies(tracker, run))
        return;
    field_set found =
        reading_update_run(tracker, run, FIELDS(CPU_USAGE) | FIELDS(CPU_COUNT) | FIELDS(PERCPU));
    if ((found & FIELDS(CPU_USAGE)) == 0)
        return;
    bool confined = figures_has(&run->figures, FIELD_CPU_COUNT);
    percpu_perf_set_cpus(tracker, run, confined ? run->figures.cpu_list : NULL, only_if_few);
}
