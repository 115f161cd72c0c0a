#include "pmda/refresh.h"

#include "common/log.h"
#include "common/tally.h"
#include "pmda/metric.h"
#include "tracker/dossier.h"
#include "tracker/inquiry.h"
#include "tracker/lineage.h"
#include "tracker/memo.h"
#include "tracker/occupancy.h"
#include "tracker/reading.h"
#include "tracker/tracker.h"
#include "tracker/unit.h"

/* pmcd drops an agent that takes 5 s, and keeps every other client waiting until then. */
#define READ_TIME_NS (2500 * MILLISECOND)

/* A large fetch outlasts a dying step. */
enum { READS_BETWEEN_EVENTS = 64 };
enum { MANY_INSTANCES = 32 };

struct pace {
    int64_t deadline_ns;
    uint64_t attend_at_reads;
    uint32_t instances; /* looking for a file that is absent takes time too */
    bool late;
};

void refresh_begin(struct refresh *refresh, bool is_fetch)
{
    refresh->is_fetch = is_fetch;
    refresh->request++;
    refresh->totals_needs = 0;
    memset(refresh->needs, 0, sizeof refresh->needs);
    memset(refresh->asked, 0, sizeof refresh->asked);
    tracker_catch_up(refresh->registry->tracker);
}

void refresh_want(struct refresh *refresh, uint32_t serial, field_set needs)
{
    refresh->asked[serial] = true;
    refresh->needs[serial] |= needs;
}

static void choose(const struct domain *domain, const pmInDomProfile *profile,
                   struct instances *chosen)
{
    size_t exceptions = profile->instances_len > 0 ? (size_t)profile->instances_len : 0;
    chosen->count = 0;
    for (size_t i = 0; profile->state == PM_PROFILE_EXCLUDE && i < exceptions; i++) {
        struct instance *instance = domain_find_id(domain, profile->instances[i]);
        if (instance != NULL && !instance->gone &&
            (i == 0 || profile->instances[i - 1] != instance->id))
            instances_append(chosen, instance);
    }
    for (size_t i = 0; profile->state != PM_PROFILE_EXCLUDE && i < domain->instances.count; i++) {
        struct instance *instance = domain->instances.items[i];
        if (!instance->gone && profile_includes(profile, instance->id))
            instances_append(chosen, instance);
    }
}

static void plan_read(struct refresh *refresh, struct instance *whole, field_set needs)
{
    if (whole->request != refresh->request) {
        whole->request = refresh->request;
        whole->wanted = 0;
        whole->was_read = false;
        instances_append(&refresh->to_read, whole);
    }
    whole->wanted |= needs;
}

static void plan_totals(struct refresh *refresh)
{
    const struct unit *job = NULL;
    TAILQ_FOREACH (job, &refresh->registry->tracker->jobs, job_link) {
        if (job->group != NULL && job->listing != NULL)
            plan_read(refresh, job->listing, refresh->totals_needs);
    }
}

static void plan_reads(struct refresh *refresh, uint32_t serial, const pmProfile *profile)
{
    struct domain *domains = refresh->registry->domains;
    struct instances *chosen = &refresh->chosen[serial];
    pmInDomProfile own = profile_of(profile, domains[serial].indom);
    /* Which parts there are is known only once their wholes have been read. */
    if (serial >= FAMILY_COUNT && own.state != PM_PROFILE_EXCLUDE)
        choose(&domains[serial % FAMILY_COUNT], &(pmInDomProfile){0}, chosen);
    else
        choose(&domains[serial], &own, chosen);

    for (size_t i = 0; i < chosen->count; i++) {
        struct instance *whole =
            chosen->items[i]->whole != NULL ? chosen->items[i]->whole : chosen->items[i];
        plan_read(refresh, whole, refresh->needs[serial]);
    }
}

static bool keep_pace(struct tracker *tracker, struct pace *pace)
{
    if (!pace->late && (tally_get(TALLY_FILE_READS) >= pace->attend_at_reads ||
                        ++pace->instances % READS_BETWEEN_EVENTS == 0)) {
        tracker_attend(tracker);
        pace->attend_at_reads = tally_get(TALLY_FILE_READS) + READS_BETWEEN_EVENTS;
        pace->late = clock_monotonic() > pace->deadline_ns;
    }
    return !pace->late;
}

/* The step that has the job's own environment goes first. */
static void look_into_steps(struct tracker *tracker, struct unit *job)
{
    if (job->primary_step != NULL)
        occupancy_update(tracker, job->primary_step);
    occupancy_update(tracker, job);
}

static void read_instance(struct tracker *tracker, const struct instance *instance)
{
    field_set fields = instance->wanted & FIELDS_ALL;
    if (instance->group != NULL && fields != 0)
        reading_group(tracker, instance->group, fields);
    struct unit *unit = instance->unit;
    if (unit == NULL)
        return;
    if (fields != 0)
        reading_unit(tracker, unit, fields);
    if ((instance->wanted & NEEDS_STATE) != 0)
        occupancy_update(tracker, unit);
    if ((instance->wanted & NEEDS_DETAILS) != 0)
        dossier_read_hooks(tracker, unit);
    if (((instance->wanted & NEEDS_OWNER) != 0 && unit->job->owner == NULL) ||
        ((instance->wanted & NEEDS_DETAILS) != 0 && unit->task_details.stated == 0))
        look_into_steps(tracker, unit->job);
    if ((fields & FIELDS_FS) != 0)
        inquire_traffic(tracker, unit, 0);
}

/* Between fetches the jobs have had the caches, so have the misses overlap the system calls. */
static void prefetch_after(const struct instances *instances, size_t position)
{
    const struct unit *units[3] = {0};
    for (size_t i = 0; i < COUNT_OF(units) && position + 1 + i < instances->count; i++)
        units[i] = instances->items[position + 1 + i]->unit;
    if (units[2] != NULL) {
        __builtin_prefetch(&units[2]->source);
        __builtin_prefetch(&units[2]->shares);
        __builtin_prefetch(&units[2]->figures);
        __builtin_prefetch(&units[2]->figures.values[FIELD_MEMORY_USAGE]);
        __builtin_prefetch(&units[2]->figures.carried);
    }
    if (units[1] != NULL)
        __builtin_prefetch(units[1]->source);
    if (units[0] != NULL && units[0]->source != NULL)
        __builtin_prefetch(units[0]->source->node.cgroup.kept);
}

/* v1's events are summed over descendants. Children first makes that many short reads, not one
 * long. */
static void sum_events_upwards(struct refresh *refresh, struct pace *pace)
{
    struct tracker *tracker = refresh->registry->tracker;
    for (size_t i = refresh->to_read.count; i > 0; i--) {
        const struct instance *instance = refresh->to_read.items[i - 1];
        field_set events = instance->wanted & FIELDS_EVENTS;
        if (events != 0 && keep_pace(tracker, pace) && instance->group != NULL)
            reading_group(tracker, instance->group,
                          events &
                              reader_local_fields(&tracker->reader, &instance->group->node.cgroup));
    }
}

/* The same for a job. Its steps are listed first, as their groups can go meanwhile. */
static void sum_events_of_steps(struct refresh *refresh, const struct instance *job,
                                struct pace *pace)
{
    struct tracker *tracker = refresh->registry->tracker;
    field_set events = job->wanted & FIELDS_EVENTS;
    if (events == 0 || job->unit == NULL || !unit_has_many_steps(job->unit))
        return;
    events &= reader_local_fields(&tracker->reader, &job->unit->group->node.cgroup);
    struct instances steps = {0};
    const struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->unit->group->node.children, sibling) {
        const struct unit *step = group_of(node)->unit;
        if (step != job->unit && step->listing != NULL)
            instances_append(&steps, step->listing);
    }
    for (size_t i = 0; events != 0 && i < steps.count && keep_pace(tracker, pace); i++)
        reading_unit(tracker, steps.items[i]->unit, events);
    instances_free(&steps);
}

static void read_with_parts(struct refresh *refresh, enum family family, struct instance *instance)
{
    struct registry *registry = refresh->registry;
    read_instance(registry->tracker, instance);
    instance->was_read = true;
    if (instance->unit != NULL &&
        (memo_covers(instance->unit, instance->wanted) || (instance->wanted & NEEDS_ENERGY) != 0))
        instances_append(&refresh->to_note, instance);
    for (enum shape shape = SHAPE_PER_CPU; shape < SHAPE_COUNT; shape++) {
        if (refresh->asked[serial_of(family, shape)])
            registry_list_parts(registry, instance, shape);
    }
}

static void read_family(struct refresh *refresh, enum family family, const pmProfile *profile,
                        struct pace *pace)
{
    struct registry *registry = refresh->registry;
    refresh->to_read.count = 0;
    for (enum shape shape = SHAPE_WHOLE; shape < SHAPE_COUNT; shape++) {
        if (!refresh->asked[serial_of(family, shape)])
            continue;
        if (family == FAMILY_GROUP)
            registry_list_groups(registry);
        plan_reads(refresh, serial_of(family, shape), profile);
    }
    field_set totals_needs = family == FAMILY_JOB ? refresh->totals_needs : 0;
    if (totals_needs != 0)
        plan_totals(refresh);
    if (refresh->to_read.count >= MANY_INSTANCES &&
        ((refresh->needs[family] | totals_needs) & FIELDS(OOM_KILLS)) != 0)
        lineage_count_node_kills(registry->tracker);
    if (family == FAMILY_GROUP)
        sum_events_upwards(refresh, pace);
    for (size_t i = 0; i < refresh->to_read.count; i++) {
        struct instance *instance = refresh->to_read.items[i];
        prefetch_after(&refresh->to_read, i);
        if (family == FAMILY_JOB)
            sum_events_of_steps(refresh, instance, pace);
        if (instance->wanted != 0 && !keep_pace(registry->tracker, pace)) {
            if (tally_add(TALLY_LIMIT_FETCH_TIME, 1) == 1)
                log_message("a fetch took too long: some instances have no values");
            continue;
        }
        read_with_parts(refresh, family, instance);
    }
}

void refresh_run(struct refresh *refresh, const pmProfile *profile)
{
    struct registry *registry = refresh->registry;
    struct pace pace = {.deadline_ns = clock_monotonic() + READ_TIME_NS,
                        .attend_at_reads = tally_get(TALLY_FILE_READS) + READS_BETWEEN_EVENTS};
    /* Groups come last: users can make many, and must not keep jobs from being read. */
    for (enum family family = FAMILY_JOB; family < FAMILY_COUNT; family++)
        read_family(refresh, family, profile, &pace);
    if (refresh->asked[SERIAL_USER])
        processes_list_escaped(&refresh->processes, registry->tracker,
                               &registry->domains[SERIAL_USER], pace.deadline_ns);
    if (refresh->asked[SERIAL_PROCESS]) {
        struct domain *domain = &registry->domains[SERIAL_PROCESS];
        pmInDomProfile own = profile_of(profile, domain->indom);
        processes_list(&refresh->processes, registry->tracker, domain,
                       &(struct process_request){refresh->viewer,
                                                 (uint32_t)refresh->needs[SERIAL_PROCESS], &own,
                                                 pace.deadline_ns, refresh->is_fetch});
    }
    field_set needs = refresh->totals_needs;
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++)
        needs |= refresh->needs[serial];
    if ((needs & (NEEDS_OWNER | NEEDS_DETAILS | FIELDS_FS)) != 0 ||
        refresh->needs[SERIAL_PROCESS] != 0)
        tracker_await_answers(registry->tracker);

    if (refresh->asked[SERIAL_MOUNT])
        registry_list_mounts(registry);
    if (refresh->asked[SERIAL_SENSOR])
        registry_list_sensors(registry);
    if (refresh->asked[SERIAL_SOURCE])
        registry_list_sources(registry);
    for (uint32_t serial = FAMILY_COUNT; serial < SERIAL_COUNT; serial++) {
        if (!refresh->asked[serial])
            continue;
        pmInDomProfile own = profile_of(profile, registry->domains[serial].indom);
        choose(&registry->domains[serial], &own, &refresh->chosen[serial]);
    }
    /* An id, or a count that only we keep, must be on record before any client has seen it. */
    while (refresh->to_note.count > 0)
        memo_note(registry->tracker, refresh->to_note.items[--refresh->to_note.count]->unit);
    journal_flush(&registry->journal);
}

bool refresh_has_values(const struct refresh *refresh, const struct instance *instance)
{
    const struct instance *whole = instance->whole != NULL ? instance->whole : instance;
    return instance->serial >= SERIAL_MOUNT ||
           (!instance->gone && whole->request == refresh->request && whole->was_read);
}

void refresh_free(struct refresh *refresh)
{
    for (size_t serial = 0; serial < SERIAL_COUNT; serial++)
        instances_free(&refresh->chosen[serial]);
    instances_free(&refresh->to_read);
    instances_free(&refresh->to_note);
    processes_free(&refresh->processes);
}
