#include "tracker/reading.h"

#include "common/clock.h"
#include "tracker/lineage.h"
#include "tracker/shares.h"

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
    run->needed_read_ns = clock_monotonic();
    if ((sample->found & FIELDS(MEMORY_USAGE)) != 0) {
        uint64_t usage = sample->values[FIELD_MEMORY_USAGE];
        if (usage > run->needed_read_usage + run->needed_read_usage / 64 + USAGE_NOISE_BYTES)
            run->needed_grew_ns = run->needed_read_ns;
        run->needed_read_usage = usage;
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
            (run->settled && !figures_has(&run->figures, row.peak)))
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

field_set reading_update_run(struct tracker *tracker, struct run *run, field_set wanted)
{
    if (run->source == NULL)
        return 0;
    bool divided = (wanted & FIELDS(PERCPU)) != 0 && run->perf != NULL;
    wanted = fields_in_files(wanted);
    if (divided)
        wanted = (wanted & ~FIELDS(PERCPU)) | FIELDS(CPU_USAGE);

    const struct sample *sample = read_sample(tracker, run->source, wanted, true);
    uint64_t kills = run->figures.values[FIELD_OOM_KILLS];
    figures_merge(&run->figures, wanted, sample);
    if (!run_is_job(run) && run->figures.values[FIELD_OOM_KILLS] > kills)
        run->job->has_new_kills = true;
    unset_uncertain_kills(run);
    if (divided)
        percpu_perf_divide(run);
    if ((sample->found & FIELDS(NEEDED)) != 0)
        track_usage_growth(run, sample);
    raise_peaks(run, sample);
    if ((wanted & FIELDS(CPU_COUNT) & ~(sample->interrupted | sample->failed)) != 0)
        inherit_cpus(tracker, run);
    return sample->found & wanted;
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
