#include "tracker/reading.h"

#include "common/clock.h"
#include "tracker/lineage.h"
#include "tracker/shares.h"

static struct sample *read_sample(struct tracker *tracker, struct group *group, field_set wanted,
                                  bool for_unit)
{
    struct cgroup *cgroup = &group->node.cgroup;
    field_set local = wanted & (FIELDS_LIMITS | FIELDS_EVENTS);
    if (local != 0)
        local &= reader_local_fields(&tracker->reader, cgroup);
    reader_read(&tracker->reader, cgroup, wanted & ~local, &tracker->sample);
    lineage_read(tracker, group, local, for_unit, &tracker->sample);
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

void reading_group(struct tracker *tracker, struct group *group, field_set wanted)
{
    if (group->figures == NULL)
        group->figures = alloc_zeroed(1, sizeof *group->figures);
    struct figures *figures = group->figures;
    wanted = fields_in_files(wanted);
    const struct sample *sample = read_sample(tracker, group, wanted, false);
    figures_merge(figures, wanted, sample);

    const struct unit *unit = group->unit;
    for (size_t i = 0; i < PEAK_COUNT; i++) {
        struct sampled_peak row = sampled_peaks[i];
        if ((sample->found & FIELD_BIT(row.gauge)) == 0)
            continue;
        figures_raise(figures, row.peak, sample->values[row.gauge]);
        if (unit != NULL && unit->source == group && figures_show(&unit->figures, row.peak))
            figures_raise(figures, row.peak, unit->figures.values[row.peak]);
    }
}

static void note_needed(struct unit *unit, const struct sample *sample)
{
    unit->needed_read_ns = clock_monotonic();
    if ((sample->found & FIELDS(MEMORY_USAGE)) != 0) {
        uint64_t usage = sample->values[FIELD_MEMORY_USAGE];
        if (usage > unit->needed_read_usage + unit->needed_read_usage / 64 + USAGE_NOISE_BYTES)
            unit->needed_grew_ns = unit->needed_read_ns;
        unit->needed_read_usage = usage;
    }
}

/* An empty cgroup says nothing about a peak, so a step that was never seen running has none. */
static void raise_peaks(struct unit *unit, const struct sample *sample)
{
    bool in_use = (sample->found & FIELDS(NEEDED)) != 0 && sample->values[FIELD_NEEDED] > 0;
    for (size_t i = 0; i < PEAK_COUNT; i++) {
        struct sampled_peak row = sampled_peaks[i];
        uint64_t value = sample->values[row.gauge];
        if ((sample->found & FIELD_BIT(row.gauge)) == 0 || (value == 0 && !in_use) ||
            (unit->settled && !figures_show(&unit->figures, row.peak)))
            continue;
        figures_raise(&unit->figures, row.peak, value);
        figures_raise(&unit->job->figures, row.peak, value);
    }
}

/* On v2 a cgroup without the cpuset controller has the CPUs of its nearest ancestor with one. */
static void inherit_cpus(struct tracker *tracker, struct unit *unit)
{
    for (struct group *kin = unit->source;
         kin != unit->job->group && !figures_show(&unit->figures, FIELD_CPU_COUNT) &&
         (kin->node.cgroup.present & ~tracker->hierarchies.unified) == 0;) {
        kin = group_of(kin->node.parent);
        reader_read(&tracker->reader, &kin->node.cgroup, FIELDS(CPU_COUNT), &tracker->side_sample);
        figures_merge(&unit->figures, FIELDS(CPU_COUNT), &tracker->side_sample);
    }
}

static void withhold_doubtful_kills(struct unit *unit)
{
    if (unit->may_lack_kills && unit->figures.values[FIELD_OOM_KILLS] == 0)
        figures_withdraw(&unit->figures, FIELDS(OOM_KILLS));
}

void reading_was_missed(struct tracker *tracker, struct unit *step)
{
    if (hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_MEMORY) == 0)
        return;
    lineage_count_node_kills(tracker);
    reading_new_round(tracker);
    if (tracker->node_kills.changed_ns >= step->job->energy.life.from_ns)
        step->job->may_lack_kills = true;
    withhold_doubtful_kills(step->job);
}

field_set reading_unit(struct tracker *tracker, struct unit *unit, field_set wanted)
{
    if (unit->source == NULL)
        return 0;
    bool divided = (wanted & FIELDS(PERCPU)) != 0 && unit->shares != NULL;
    wanted = fields_in_files(wanted);
    if (divided)
        wanted = (wanted & ~FIELDS(PERCPU)) | FIELDS(CPU_USAGE);

    const struct sample *sample = read_sample(tracker, unit->source, wanted, true);
    uint64_t kills = unit->figures.values[FIELD_OOM_KILLS];
    figures_merge(&unit->figures, wanted, sample);
    if (!unit_is_job(unit) && unit->figures.values[FIELD_OOM_KILLS] > kills)
        unit->job->has_new_kills = true;
    withhold_doubtful_kills(unit);
    if (divided)
        shares_divide(unit);
    if ((sample->found & FIELDS(NEEDED)) != 0)
        note_needed(unit, sample);
    raise_peaks(unit, sample);
    if ((wanted & FIELDS(CPU_COUNT) & ~(sample->interrupted | sample->faulty)) != 0)
        inherit_cpus(tracker, unit);
    return sample->found & wanted;
}

void reading_cover_cpus(struct tracker *tracker, struct unit *unit, bool only_if_few)
{
    if (!shares_apply(tracker, unit))
        return;
    field_set found =
        reading_unit(tracker, unit, FIELDS(CPU_USAGE) | FIELDS(CPU_COUNT) | FIELDS(PERCPU));
    if ((found & FIELDS(CPU_USAGE)) == 0)
        return;
    bool confined = figures_show(&unit->figures, FIELD_CPU_COUNT);
    shares_cover(tracker, unit, confined ? unit->figures.cpu_list : NULL, only_if_few);
}
