#include "tracker/sampler.h"

#include "cgroup/probes.h"
#include "common/clock.h"
#include "tracker/agenda.h"
#include "tracker/balance.h"
#include "tracker/dossier.h"
#include "tracker/endings.h"
#include "tracker/inquiry.h"
#include "tracker/lineage.h"
#include "tracker/memo.h"
#include "tracker/reading.h"
#include "tracker/unit.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum { UNITS_PER_SECOND = 500, MAX_PERIOD_S = 5 };

#define FIRST_DELAY_NS (4 * MILLISECOND)
/* The kernel lets memory.stat trail the usage by this much. */
#define STAT_LAG_NS (2 * SECOND)
#define TIDY_INTERVAL_NS MINUTE
#define TRAFFIC_INTERVAL_NS (12 * SECOND)
#define FIELDS_SAMPLED                                                                             \
    (FIELDS(CPU_USAGE) | FIELDS(MEMORY_USAGE) | FIELDS(MEMORY_PEAK) | FIELDS_PEAKS)

/* There, what the job allocates takes the place of cache, and its usage shows nothing. */
static bool is_at_limit(const struct unit *unit)
{
    uint64_t limit = unit->figures.values[FIELD_MEMORY_LIMIT];
    return figures_show(&unit->figures, FIELD_MEMORY_LIMIT) &&
           unit->figures.values[FIELD_MEMORY_USAGE] > limit - limit / 32;
}

static bool could_exceed_peak(const struct unit *unit)
{
    const uint64_t *values = unit->figures.values;
    return values[FIELD_MEMORY_USAGE] > values[FIELD_NEEDED_PEAK] + USAGE_NOISE_BYTES;
}

/* memory.stat costs ten times what the usage does, so the usage says when it is worth reading. */
static bool needed_is_due(const struct unit *unit, int64_t now_ns)
{
    uint64_t usage = unit->figures.values[FIELD_MEMORY_USAGE];
    uint64_t before = unit->needed_read_usage;
    int64_t age_ns = now_ns - unit->needed_read_ns;
    if (could_exceed_peak(unit) && (is_at_limit(unit) || is_at_limit(unit->job) ||
                                    unit->needed_read_ns - unit->needed_grew_ns < STAT_LAG_NS))
        return true;
    if (usage <= unit->figures.values[FIELD_NEEDED_PEAK] ||
        (usage + USAGE_NOISE_BYTES > before && usage < before + USAGE_NOISE_BYTES))
        return age_ns >= 15 * SECOND;
    return usage > before + before / 64 || age_ns >= 5 * SECOND;
}

/* A step's usage is part of its job's, so while that stands still the step is left alone. */
static void read_usage(struct tracker *tracker, struct unit *unit, int64_t now_ns)
{
    if (!unit_is_job(unit) && unit->job->usage_moved_ns < unit->usage_read_ns)
        return;
    unit->usage_read_ns = now_ns;
    reading_unit(tracker, unit, FIELDS(MEMORY_USAGE));
    uint64_t usage = unit->figures.values[FIELD_MEMORY_USAGE];
    uint64_t noise = USAGE_NOISE_BYTES;
    if (unit_is_job(unit) &&
        (usage > unit->usage_at_move + noise || usage + noise < unit->usage_at_move)) {
        unit->usage_at_move = usage;
        unit->usage_moved_ns = now_ns;
    }
}

static void read_in_full(struct tracker *tracker, struct unit *unit, int64_t now_ns)
{
    uint64_t kills = unit->figures.values[FIELD_OOM_KILLS];
    bool young = unit->sample_delay_ns < SECOND;
    field_set wanted = FIELDS_SAMPLED;
    /* On v1 a job's kills are read from every step. */
    if (unit_has_many_steps(unit) ? unit->has_new_kills : young || !endings_is_armed(unit))
        wanted |= FIELDS(OOM_KILLS);
    unit->has_new_kills = false;
    if (could_exceed_peak(unit))
        wanted |= FIELDS(MEMORY_LIMIT);
    /* What ran before the counters opened belongs where the tasks are now, not where they go. */
    if (young && unit->shares != NULL)
        wanted |= FIELDS(PERCPU);
    reading_unit(tracker, unit, wanted);
    unit->needed_read_ns = now_ns;
    if (unit->figures.values[FIELD_OOM_KILLS] != kills)
        memo_note(tracker, unit);
}

static bool has_steps(const struct unit *unit)
{
    const struct watch_node *child = TAILQ_LAST(&unit->group->node.children, watch_children);
    return child != NULL && group_of(child)->unit != unit;
}

/* Where no event announces a process, the CPU time that it uses does. */
static void look_for_processes(struct tracker *tracker, struct unit *unit, bool young)
{
    /* The first look may have come before the task's exec, and so before its owner and variables.
     */
    bool unknown = unit->job->owner == NULL || inquiry_wants_environment(tracker, unit);
    if (endings_is_armed(unit) && unknown)
        agenda_check(tracker, unit, CHECK_ARRIVAL);
    if (endings_is_armed(unit) || has_steps(unit))
        return;
    bool counted = (reading_unit(tracker, unit, FIELDS(CPU_USAGE)) & FIELDS(CPU_USAGE)) != 0;
    uint64_t usage_ns = unit->figures.values[FIELD_CPU_USAGE];
    if (usage_ns != unit->checked_usage_ns)
        agenda_check(tracker, unit, unit->housekeeping && young ? CHECK_ARRIVAL : CHECK_ENDING);
    else if (!counted || (young && unit->exit_notice.fd < 0 && !unit->settled))
        agenda_check(tracker, unit, CHECK_ARRIVAL);
    unit->checked_usage_ns = usage_ns;
}

static void tidy(struct tracker *tracker, struct unit *unit)
{
    for (struct watch_node *node = &unit->group->node; node != NULL;
         node = watch_next(node, &unit->group->node)) {
        if (group_of(node)->unit == unit)
            reader_close_unused(&tracker->reader, &node->cgroup);
    }
    if (unit_is_job(unit))
        lineage_review_ancestors(tracker, unit->group);
    if (!has_steps(unit))
        agenda_check(tracker, unit, CHECK_ARRIVAL);
    if (unit->shares != NULL)
        reading_cover_cpus(tracker, unit, false);
    memo_note(tracker, unit);
}

/* Each I/O sample reads every process, so they thin out as the job ages. */
static void sample_job(struct tracker *tracker, struct unit *job, bool young)
{
    int64_t interval_ns = job->witnessed ? (clock_wall() - job->start_ns) / 4 : TRAFFIC_INTERVAL_NS;
    inquire_traffic(tracker, job,
                    interval_ns < TRAFFIC_INTERVAL_NS ? interval_ns : TRAFFIC_INTERVAL_NS);
    if (young)
        dossier_read_hooks(tracker, job);
}

static void sample(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct unit *unit = CONTAINER_OF(timer, struct unit, sample_timer);
    int64_t now_ns = clock_monotonic();
    bool young = unit->sample_delay_ns < SECOND;

    reading_new_round(tracker);
    if (!young)
        read_usage(tracker, unit, now_ns);
    if (young || needed_is_due(unit, now_ns))
        read_in_full(tracker, unit, now_ns);
    if (young && !unit_is_job(unit))
        balance_check_daemon(tracker, unit);
    look_for_processes(tracker, unit, young);
    if (unit_is_job(unit))
        sample_job(tracker, unit, young);
    if (now_ns >= unit->tidy_due_ns) {
        unit->tidy_due_ns = now_ns + TIDY_INTERVAL_NS;
        tidy(tracker, unit);
    }

    /* Old units share one wake-up, less often on a crowded node; jobs go before steps. */
    int64_t period_ns =
        SECOND * (int64_t)MIN(1 + tracker->timers.count / UNITS_PER_SECOND, MAX_PERIOD_S);
    unit->sample_delay_ns = young ? unit->sample_delay_ns * 3 : SECOND;
    int64_t due_ns = unit->sample_delay_ns < SECOND
                         ? now_ns + unit->sample_delay_ns
                         : (now_ns / period_ns + 1) * period_ns + (unit_is_job(unit) ? 0 : 1);
    timers_set(&tracker->timers, timer, due_ns, sample);
}

void sampler_hurry(struct tracker *tracker, struct unit *unit)
{
    if (unit->group == NULL || unit->sample_delay_ns == FIRST_DELAY_NS ||
        event_rate_exceeds(&unit->hurry_rate, 4))
        return;
    unit->sample_delay_ns = FIRST_DELAY_NS;
    timers_set(&tracker->timers, &unit->sample_timer, clock_monotonic() + FIRST_DELAY_NS, sample);
}

void sampler_start(struct tracker *tracker, struct unit *unit)
{
    unit->tidy_due_ns = clock_monotonic() + 5 * SECOND;
    unit->sample_delay_ns = SECOND;
    if (unit->witnessed)
        sampler_hurry(tracker, unit);
    else
        timers_set(&tracker->timers, &unit->sample_timer, clock_monotonic(), sample);
}

/* The notice comes before the kill: it is the victim's exit, or a sample, that finds the count. */
static void out_of_memory(struct tracker *tracker, struct notice *notice)
{
    struct unit *unit = CONTAINER_OF(notice, struct unit, oom_notice);
    eventfd_t count = 0;
    eventfd_read(notice->fd, &count);
    agenda_check(tracker, unit, CHECK_ARRIVAL);
    sampler_hurry(tracker, unit);
}

void sampler_listen_for_oom(struct tracker *tracker, struct unit *step)
{
    const struct hierarchies *hierarchies = &tracker->hierarchies;
    const struct cgroup *cgroup = &step->group->node.cgroup;
    hierarchy_set home = hierarchies_v1_with(hierarchies, CONTROLLER_MEMORY) & cgroup->present;
    notice_close(tracker, &step->oom_notice);
    if (home == 0 || tracker->oom_notices_refused ||
        !hierarchies->items[hierarchy_first(home)].live ||
        !descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return;
    step->oom_notice.ready = out_of_memory;
    int fd = probe_open_oom_notice(hierarchies, cgroup, hierarchy_first(home));
    /* Newer kernels let only root ask, which is not worth staying root for: exits tell us too. */
    tracker->oom_notices_refused = fd == -EACCES || fd == -EOPNOTSUPP || fd == -EROFS;
    notice_open(tracker, &step->oom_notice, fd);
}
