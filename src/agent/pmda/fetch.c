#include "agent/pmda/fetch.h"

#include "agent/pmda/metric.h"
#include "agent/pmda/saved_values.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/saved_counters.h"
#include "agent/tracker/state.h"
#include "agent/tracker/tracker.h"
#include "common/log.h"

/* pmcd drops an agent that takes 5 s, and keeps every other client waiting until then. */
#define READ_TIME_NS (2500 * MILLISECOND)

/* A large fetch outlasts a dying step. */
enum { READS_BETWEEN_EVENTS = 64 };
enum { MANY_INSTANCES = 32 };

struct fetch_budget {
    int64_t deadline_ns;
    uint64_t events_due_at_reads;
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

/* The names of cgroups hold uids and programs. */
bool refresh_shows(const struct refresh *refresh, const struct instance *instance)
{
    if (!refresh->hides_others)
        return true;
    if (instance->serial == SERIAL_USER)
        return refresh->viewer.known && (uid_t)instance->id == refresh->viewer.uid;
    return instance->serial >= SERIAL_MOUNT || instance->serial % FAMILY_COUNT != FAMILY_GROUP ||
           strcmp(instance_holder(instance)->name, "/") == 0;
}

bool refresh_shows_identity(const struct refresh *refresh, const struct instance *instance)
{
    if (!refresh->hides_others)
        return true;
    struct run *run = instance_run(instance);
    const struct user *owner = run != NULL ? state_owner(refresh->registry->tracker, run) : NULL;
    return owner != NULL && refresh->viewer.known && owner->uid == refresh->viewer.uid;
}

static void choose(const struct indom *indom, const pmInDomProfile *profile,
                   struct instances *chosen)
{
    size_t exceptions = profile->instances_len > 0 ? (size_t)profile->instances_len : 0;
    chosen->count = 0;
    for (size_t i = 0; profile->state == PM_PROFILE_EXCLUDE && i < exceptions; i++) {
        struct instance *instance = indom_find_id(indom, profile->instances[i]);
        if (instance != NULL && !instance->gone &&
            (i == 0 || profile->instances[i - 1] != instance->id))
            instances_append(chosen, instance);
    }
    for (size_t i = 0; profile->state != PM_PROFILE_EXCLUDE && i < indom->instances.count; i++) {
        struct instance *instance = indom->instances.items[i];
        if (!instance->gone && profile_includes(profile, instance->id))
            instances_append(chosen, instance);
    }
}

static void plan_read(struct refresh *refresh, struct instance *parent, field_set needs)
{
    if (parent->request != refresh->request) {
        parent->request = refresh->request;
        parent->wanted = 0;
        parent->was_read = false;
        instances_append(&refresh->to_read, parent);
    }
    parent->wanted |= needs;
}

static void plan_totals(struct refresh *refresh)
{
    const struct run *job = NULL;
    TAILQ_FOREACH (job, &refresh->registry->tracker->jobs, job_link) {
        if (job->group != NULL && job->listener_data != NULL)
            plan_read(refresh, job->listener_data, refresh->totals_needs);
    }
}

static void plan_reads(struct refresh *refresh, uint32_t serial, const pmProfile *profile)
{
    struct indom *indoms = refresh->registry->indoms;
    struct instances *chosen = &refresh->chosen[serial];
    pmInDomProfile own = profile_of(profile, indoms[serial].id);
    /* Per-CPU and per-device instances are listed now, after their job's files have been read. */
    if (serial >= FAMILY_COUNT && own.state != PM_PROFILE_EXCLUDE)
        choose(&indoms[serial % FAMILY_COUNT], &(pmInDomProfile){0}, chosen);
    else
        choose(&indoms[serial], &own, chosen);

    for (size_t i = 0; i < chosen->count; i++) {
        if (refresh_shows(refresh, chosen->items[i]))
            plan_read(refresh, instance_holder(chosen->items[i]), refresh->needs[serial]);
    }
}

static bool within_budget(struct tracker *tracker, struct fetch_budget *budget)
{
    if (!budget->late && (stats_get(STATS_FILE_READS) >= budget->events_due_at_reads ||
                          ++budget->instances % READS_BETWEEN_EVENTS == 0)) {
        tracker_handle_events(tracker);
        budget->events_due_at_reads = stats_get(STATS_FILE_READS) + READS_BETWEEN_EVENTS;
        budget->late = clock_monotonic() > budget->deadline_ns;
    }
    return !budget->late;
}

/* The step that has the job's own environment goes first. */
static void scan_steps(struct tracker *tracker, struct run *job)
{
    if (job->details.primary_step != NULL)
        state_update(tracker, job->details.primary_step);
    state_update(tracker, job);
}

static void read_instance(struct tracker *tracker, const struct instance *instance)
{
    field_set fields = instance->wanted & FIELDS_ALL;
    if (instance->group != NULL && fields != 0)
        reading_update_group(tracker, instance->group, fields);
    struct run *run = instance->run;
    if (run == NULL)
        return;
    if (fields != 0)
        sleeping_update_run(tracker, run, fields);
    if ((instance->wanted & NEEDS_STATE) != 0)
        state_update(tracker, run);
    if ((instance->wanted & NEEDS_DETAILS) != 0)
        job_details_read_hooks(tracker, run);
    if (((instance->wanted & NEEDS_OWNER) != 0 && run->job->owner == NULL) ||
        ((instance->wanted & NEEDS_DETAILS) != 0 && run->details.from_task.known == 0))
        scan_steps(tracker, run->job);
    if ((fields & FIELDS_FS) != 0)
        proc_request_fs_io(tracker, run, 0);
    if ((instance->wanted & NEEDS_OTHERS) != 0 && run->group != NULL)
        cpu_others_update(tracker, run);
}

/* The CPU's caches are cold between fetches, so prefetch the next run during this one's reads. */
static void prefetch_after(const struct instances *instances, size_t position)
{
    const struct run *runs[3] = {0};
    for (size_t i = 0; i < COUNT_OF(runs) && position + 1 + i < instances->count; i++)
        runs[i] = instances->items[position + 1 + i]->run;
    if (runs[2] != NULL) {
        __builtin_prefetch(&runs[2]->source);
        __builtin_prefetch(&runs[2]->perf);
        __builtin_prefetch(&runs[2]->figures);
        __builtin_prefetch(&runs[2]->figures.values[FIELD_MEMORY_USAGE]);
        __builtin_prefetch(&runs[2]->figures.carried);
    }
    if (runs[1] != NULL)
        __builtin_prefetch(runs[1]->source);
    if (runs[0] != NULL && runs[0]->source != NULL)
        __builtin_prefetch(runs[0]->source->node.cgroup.kept);
}

/*
 * v1's events are summed over descendants. Children first makes that many short reads, not one
 * long.
 */
static void sum_events_upwards(struct refresh *refresh, struct fetch_budget *budget)
{
    struct tracker *tracker = refresh->registry->tracker;
    for (size_t i = refresh->to_read.count; i > 0; i--) {
        const struct instance *instance = refresh->to_read.items[i - 1];
        field_set events = instance->wanted & FIELDS_EVENTS;
        if (events != 0 && within_budget(tracker, budget) && instance->group != NULL)
            reading_update_group(
                tracker, instance->group,
                events & reader_local_fields(&tracker->reader, &instance->group->node.cgroup));
    }
}

/* The same for a job. Its steps are listed first, as their groups can go meanwhile. */
static void sum_events_of_steps(struct refresh *refresh, const struct instance *job,
                                struct fetch_budget *budget)
{
    struct tracker *tracker = refresh->registry->tracker;
    field_set events = job->wanted & FIELDS_EVENTS;
    if (events == 0 || job->run == NULL || !run_has_many_steps(job->run))
        return;
    events &= reader_local_fields(&tracker->reader, &job->run->group->node.cgroup);
    struct instances steps = {0};
    const struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->run->group->node.children, sibling) {
        const struct run *step = group_of(node)->run;
        if (step != job->run && step->listener_data != NULL)
            instances_append(&steps, step->listener_data);
    }
    for (size_t i = 0; events != 0 && i < steps.count && within_budget(tracker, budget); i++)
        reading_update_run(tracker, steps.items[i]->run, events);
    instances_free(&steps);
}

static void read_with_children(struct refresh *refresh, enum family family,
                               struct instance *instance)
{
    struct registry *registry = refresh->registry;
    read_instance(registry->tracker, instance);
    instance->was_read = true;
    if (instance->run != NULL &&
        (saved_counters_include(instance->run, instance->wanted) ||
         (instance->wanted & (NEEDS_ENERGY | NEEDS_OTHERS | NEEDS_ESCAPED)) != 0))
        instances_append(&refresh->to_save, instance);
    for (enum shape shape = SHAPE_PER_CPU; shape < SHAPE_COUNT; shape++) {
        if (refresh->asked[serial_of(family, shape)])
            registry_list_children(registry, instance, shape);
    }
}

static void read_family(struct refresh *refresh, enum family family, const pmProfile *profile,
                        struct fetch_budget *budget)
{
    struct registry *registry = refresh->registry;
    refresh->to_read.count = 0;
    for (enum shape shape = SHAPE_PER_CGROUP; shape < SHAPE_COUNT; shape++) {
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
        inherited_count_node_kills(registry->tracker);
    if (family == FAMILY_GROUP)
        sum_events_upwards(refresh, budget);
    for (size_t i = 0; i < refresh->to_read.count; i++) {
        struct instance *instance = refresh->to_read.items[i];
        prefetch_after(&refresh->to_read, i);
        if (family == FAMILY_JOB)
            sum_events_of_steps(refresh, instance, budget);
        if (instance->wanted != 0 && !within_budget(registry->tracker, budget)) {
            if (stats_add(STATS_LIMIT_FETCH_TIME, 1) == 1)
                log_message("a fetch took too long: some instances have no values");
            stats_add(STATS_LIMIT_FETCH_TIME_RUNS, family != FAMILY_GROUP ? 1 : 0);
            continue;
        }
        read_with_children(refresh, family, instance);
    }
}

void refresh_run(struct refresh *refresh, const pmProfile *profile)
{
    struct registry *registry = refresh->registry;
    struct fetch_budget budget = {.deadline_ns = clock_monotonic() + READ_TIME_NS,
                                  .events_due_at_reads =
                                      stats_get(STATS_FILE_READS) + READS_BETWEEN_EVENTS};
    /* Groups come last: users can make many, and must not keep jobs from being read. */
    for (enum family family = FAMILY_JOB; family < FAMILY_COUNT; family++)
        read_family(refresh, family, profile, &budget);
    if (refresh->asked[SERIAL_USER])
        processes_refresh_escaped(&refresh->processes, registry->tracker,
                                  &registry->indoms[SERIAL_USER], budget.deadline_ns);
    if (refresh->asked[SERIAL_PROCESS]) {
        struct indom *indom = &registry->indoms[SERIAL_PROCESS];
        pmInDomProfile own = profile_of(profile, indom->id);
        processes_refresh(&refresh->processes, registry->tracker, indom,
                          &(struct process_request){refresh->viewer,
                                                    (uint32_t)refresh->needs[SERIAL_PROCESS], &own,
                                                    budget.deadline_ns, refresh->is_fetch});
    }
    field_set needs = refresh->totals_needs;
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++)
        needs |= refresh->needs[serial];
    if ((needs & NEEDS_ESCAPED) != 0)
        escaped_scan_if_due(registry->tracker);
    if ((needs & (NEEDS_ESCAPED | NEEDS_OWNER | NEEDS_DETAILS | FIELDS_FS)) != 0 ||
        refresh->needs[SERIAL_PROCESS] != 0)
        tracker_wait_for_workers(registry->tracker);

    if (refresh->asked[SERIAL_MOUNT])
        registry_list_mounts(registry);
    if (refresh->asked[SERIAL_SENSOR])
        registry_list_sensors(registry);
    if (refresh->asked[SERIAL_SOURCE])
        registry_list_sources(registry);
    for (uint32_t serial = FAMILY_COUNT; serial < SERIAL_COUNT; serial++) {
        if (!refresh->asked[serial])
            continue;
        pmInDomProfile own = profile_of(profile, registry->indoms[serial].id);
        choose(&registry->indoms[serial], &own, &refresh->chosen[serial]);
    }
    /* An id, or a count that only we keep, must be in the journal before any client has seen it. */
    while (refresh->to_save.count > 0)
        saved_counters_save(registry->tracker,
                            refresh->to_save.items[--refresh->to_save.count]->run);
    registry_flush(registry);
}

/* False for an instance that has gone, or that there was no time for. */
static bool refresh_has_values(const struct refresh *refresh, const struct instance *instance)
{
    const struct instance *parent = instance_holder(instance);
    return instance->serial >= SERIAL_MOUNT ||
           (!instance->gone && parent->request == refresh->request && parent->was_read);
}

static void refresh_free(struct refresh *refresh)
{
    for (size_t serial = 0; serial < SERIAL_COUNT; serial++)
        instances_free(&refresh->chosen[serial]);
    instances_free(&refresh->to_read);
    instances_free(&refresh->to_save);
    processes_free(&refresh->processes);
}

enum { CHUNK_BYTES = 64 * 1024 };

static void *new_chunk(size_t size)
{
    return alloc_resized(NULL, size, 1);
}

void fetcher_init(struct fetcher *fetcher, struct registry *registry)
{
    *fetcher = (struct fetcher){.refresh = {.registry = registry}};
    processes_init(&fetcher->refresh.processes, registry->tracker->config->root);
    obstack_specify_allocation(&fetcher->memory, CHUNK_BYTES, 0, new_chunk, free);
}

void fetcher_free(struct fetcher *fetcher)
{
    obstack_free(&fetcher->memory, NULL);
    refresh_free(&fetcher->refresh);
    text_free(&fetcher->scratch);
}

static void *allocate(struct fetcher *fetcher, size_t size)
{
    return obstack_alloc(&fetcher->memory, (int)size);
}

static void pack(struct fetcher *fetcher, int type, const pmAtomValue *atom, pmValue *value)
{
    if (type == PM_TYPE_U32) {
        value->value.lval = atom->l;
        return;
    }
    const void *bytes = type == PM_TYPE_STRING ? (const void *)atom->cp : atom;
    size_t length = type == PM_TYPE_STRING ? strlen(atom->cp) + 1 : sizeof(uint64_t);
    pmValueBlock *block = allocate(fetcher, sizeof *block + length);
    block->vtype = (unsigned int)type & 0xffU;
    block->vlen = (unsigned int)(PM_VAL_HDR_SIZE + length) & 0xffffffU;
    memcpy((char *)block + PM_VAL_HDR_SIZE, bytes, length);
    value->value.pval = block;
}

static void add_value(struct fetcher *fetcher, const struct metric *metric,
                      const struct instance *instance, pmValueSet *set)
{
    struct query query = {fetcher->refresh.registry->tracker, instance, metric->argument,
                          &fetcher->scratch};
    pmAtomValue atom;
    text_truncate(&fetcher->scratch, 0);
    if (!saved_or_live_value(&query, metric, &atom))
        return;
    pmValue *value = (pmValue *)(void *)((char *)set + offsetof(pmValueSet, vlist)) + set->numval++;
    value->inst = instance != NULL ? instance->id : (int)PM_IN_NULL;
    pack(fetcher, metric->kind->type, &atom, value);
}

static pmValueSet *value_set(struct fetcher *fetcher, pmID pmid, int64_t now_ns)
{
    const struct metric *metric = metric_find(pmid);
    uint32_t serial = metric != NULL ? metric_serial(pmID_cluster(pmid), metric) : SERIAL_NONE;
    const struct instances *chosen =
        serial != SERIAL_NONE ? &fetcher->refresh.chosen[serial] : NULL;
    pmValueSet *set =
        allocate(fetcher, sizeof *set + (chosen != NULL ? chosen->count : 0) * sizeof(pmValue));
    set->pmid = pmid;
    set->numval = metric != NULL ? 0 : PM_ERR_PMID;
    set->valfmt = metric == NULL || metric->kind->type == PM_TYPE_U32 ? PM_VAL_INSITU : PM_VAL_SPTR;

    if (metric != NULL && chosen == NULL)
        add_value(fetcher, metric, NULL, set);
    for (size_t i = 0; chosen != NULL && i < chosen->count; i++) {
        if (refresh_has_values(&fetcher->refresh, chosen->items[i]) &&
            refresh_shows(&fetcher->refresh, chosen->items[i]) &&
            (!metric->is_private || refresh_shows_identity(&fetcher->refresh, chosen->items[i]))) {
            chosen->items[i]->fetched_ns = now_ns;
            add_value(fetcher, metric, chosen->items[i], set);
        }
    }
    return set;
}

pmdaResult *fetch_values(struct fetcher *fetcher, size_t count, const pmID *pmids,
                         const pmProfile *profile)
{
    int64_t start_ns = clock_monotonic();
    refresh_begin(&fetcher->refresh, true);
    for (size_t i = 0; i < count; i++) {
        const struct metric *metric = metric_find(pmids[i]);
        uint32_t serial =
            metric != NULL ? metric_serial(pmID_cluster(pmids[i]), metric) : SERIAL_NONE;
        if (serial != SERIAL_NONE)
            refresh_want(
                &fetcher->refresh, serial,
                metric->needs |
                    (metric->is_private && fetcher->refresh.hides_others ? NEEDS_OWNER : 0));
        else if (metric != NULL)
            fetcher->refresh.totals_needs |= metric->needs;
    }
    refresh_run(&fetcher->refresh, profile);

    /* The timestamp carries flags to pmcd, and we have none to raise. */
    pmdaResult *result = allocate(fetcher, sizeof *result + count * sizeof(pmValueSet *));
    memset(result, 0, sizeof *result);
    result->numpmid = (int)count;
    pmValueSet **sets = (pmValueSet **)(void *)((char *)result + offsetof(pmdaResult, vset));
    int64_t read_ns = clock_monotonic();
    for (size_t i = 0; i < count; i++)
        sets[i] = value_set(fetcher, pmids[i], read_ns);
    /* A large result takes as long again to send. Not sooner, or its values could disagree. */
    if (clock_monotonic() - read_ns > MILLISECOND / 2)
        tracker_handle_events(fetcher->refresh.registry->tracker);

    stats_add(STATS_FETCHES, 1);
    stats_add(STATS_FETCH_NS, (uint64_t)(clock_monotonic() - start_ns));
    return result;
}

void fetch_release(struct fetcher *fetcher, pmdaResult *result)
{
    obstack_free(&fetcher->memory, result);
}
