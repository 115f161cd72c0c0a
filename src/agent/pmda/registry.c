#include "agent/pmda/registry.h"

#include "agent/pmda/indom.h"
#include "agent/pmda/saved_values.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/run.h"
#include "agent/tracker/state.h"
#include "common/file.h"
#include "common/log.h"

static void add_key_entry(struct registry *registry, const struct instance *instance, uint64_t key)
{
    journal_add(&registry->journal,
                &(struct journal_entry){ENTRY_LISTED, instance->serial, (uint32_t)instance->id, key,
                                        instance->run != NULL ? instance->run->start_ns : 0,
                                        instance->name});
}

/* Writes the registry's instances into its journal. */
/* Once for each directory, as any one of them may be all that is left at the next start. */
static void add_instance_entries(struct registry *registry, const struct instance *instance)
{
    const struct group *group = instance->run != NULL ? instance->run->group : instance->group;
    hierarchy_set rest = group != NULL ? group->node.cgroup.present : 0;
    if (rest == 0)
        add_key_entry(
            registry, instance,
            instance->parent != NULL ? (uint64_t)instance->parent->id << 32 | instance->number : 0);
    for (; rest != 0; rest &= rest - 1)
        add_key_entry(registry, instance,
                      group_key(registry->tracker, group, hierarchy_first(rest)));
}

static struct journal_entry counters_entry(const struct instance *instance)
{
    return (struct journal_entry){.kind = ENTRY_COUNTERS,
                                  .serial = instance->serial,
                                  .id = (uint32_t)instance->id,
                                  .time_ns = clock_monotonic(),
                                  .text = instance->counters};
}

/* With no text it says that the instance has been dropped. */
static struct journal_entry final_values_entry(const struct instance *instance)
{
    const struct instance *job = instance->run != NULL ? instance->run->job->listener_data : NULL;
    return (struct journal_entry){
        ENTRY_FINAL_VALUES,     instance->serial,
        (uint32_t)instance->id, job != NULL ? (uint64_t)job->id : 0,
        clock_monotonic(),      instance->gone ? "" : instance->final_values};
}

typedef void entry_adder(struct journal *journal, const struct journal_entry *entry);

static void add_outages_entry(struct registry *registry, entry_adder *add)
{
    struct text text = {0};
    outages_save(&registry->tracker->outages, &text);
    registry->outages_saved_ns = clock_monotonic();
    add(&registry->journal, &(struct journal_entry){.kind = ENTRY_OUTAGES,
                                                    .time_ns = registry->outages_saved_ns,
                                                    .text = text.data});
    text_free(&text);
}

static void add_history_entries(struct registry *registry, uint32_t serial)
{
    struct history *history = &registry->indoms[serial].history;
    history_forget_old(history, clock_wall() / SECOND);
    struct text name = {0};
    const struct past_name *past = NULL;
    TAILQ_FOREACH (past, &history->oldest_first, link) {
        text_truncate(&name, 0);
        text_append(&name, past->base);
        text_append(&name, "#");
        text_append_number(&name, past->repeat);
        journal_add(&registry->journal,
                    &(struct journal_entry){ENTRY_PAST_NAME, serial, 0, 0,
                                            past->last_used_s * SECOND, name.data});
    }
    text_free(&name);
}

static void add_all_entries(struct registry *registry)
{
    journal_restart(&registry->journal, (uint32_t)registry->id_ceiling);
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++) {
        const struct instances *instances = &registry->indoms[serial].instances;
        add_history_entries(registry, serial);
        for (size_t i = 0; i < instances->count; i++) {
            if (instances->items[i]->gone)
                continue;
            add_instance_entries(registry, instances->items[i]);
            const struct journal_entry saved[] = {counters_entry(instances->items[i]),
                                                  final_values_entry(instances->items[i])};
            for (size_t j = 0; j < COUNT_OF(saved); j++) {
                if (saved[j].text != NULL)
                    journal_add(&registry->journal, &saved[j]);
            }
        }
    }
    add_outages_entry(registry, journal_add);
}

bool registry_rewrite_journal(struct registry *registry, int32_t highest_id, int32_t room)
{
    registry->id_ceiling = highest_id < INT32_MAX - room ? highest_id + room : INT32_MAX;
    registry->rewritten_ns = clock_monotonic();
    add_all_entries(registry);
    return journal_replace(&registry->journal);
}

static void add_counters_entry(struct registry *registry, const struct instance *instance)
{
    struct journal_entry entry = counters_entry(instance);
    journal_add_for_this_boot(&registry->journal, &entry);
}

static void add_final_values_entry(struct registry *registry, const struct instance *instance)
{
    struct journal_entry entry = final_values_entry(instance);
    /* A rewrite puts values in both copies, and either may then be compacted without the other. */
    (instance->gone ? journal_add : journal_add_for_this_boot)(&registry->journal, &entry);
}

/*
 * No cgroup is read during a rewrite, and one step's end is often followed at once by its job's. So
 * a rewrite waits for a pause, though not for ever.
 */
#define PAUSE_NS (SECOND / 4)
enum { MAX_GROWTH_WITHOUT_PAUSE = 4 };

/* Writes out what was added, and rewrites a journal that is long, old or failing. */
static void maintain_journal(struct registry *registry)
{
    struct journal *journal = &registry->journal;
    int64_t age_ns = clock_monotonic() - registry->rewritten_ns;
    /* After a kill, the last of these says from when jobs may have been missed. */
    if (clock_monotonic() - registry->outages_saved_ns > SECOND / 2)
        add_outages_entry(registry, journal_add_for_this_boot);
    journal_flush(journal);
    bool is_quiet = clock_monotonic() - registry->changed_ns > PAUSE_NS;
    if ((journal_is_failing(journal) && age_ns > MINUTE) ||
        (journal->copies[0].appended_bytes > 0 && age_ns > HOUR && is_quiet)) {
        registry_rewrite_journal(registry, registry->id_ceiling, 0);
    } else if (journal_is_too_long(journal, is_quiet ? 1 : MAX_GROWTH_WITHOUT_PAUSE)) {
        add_all_entries(registry);
        journal_compact(journal);
    }
}

/* How many ids one rewrite of the journal reserves, once the agent has shown that it needs many. */
enum { ID_BLOCK = 65536 };

void registry_init(struct registry *registry, struct tracker *tracker, int pmda_domain,
                   const char *root)
{
    *registry = (struct registry){.tracker = tracker};
    for (uint32_t serial = 0; serial < SERIAL_COUNT; serial++)
        indom_init(&registry->indoms[serial], pmda_domain, serial);

    struct text boot_id = {0};
    char *path = alloc_format("%s/proc/sys/kernel/random/boot_id", root);
    file_read(path, BOOT_ID_SIZE - 1, &boot_id);
    text_truncate(&boot_id, strcspn(text_string(&boot_id), "\n"));
    char *folder = alloc_format("%s/config/pmda", pmGetConfig("PCP_VAR_DIR"));
    journal_init(&registry->journal, folder, pmGetConfig("PCP_RUN_DIR"), pmda_domain,
                 text_string(&boot_id));
    free(folder);
    free(path);
    text_free(&boot_id);
}

void registry_free(struct registry *registry)
{
    if (registry->restored)
        add_outages_entry(registry, journal_add_for_this_boot);
    journal_flush(&registry->journal);
    journal_free(&registry->journal);
    for (uint32_t serial = 0; serial < SERIAL_COUNT; serial++)
        indom_clear(&registry->indoms[serial]);
    instances_free(&registry->changed);
    free(registry->early_runs);
}

/* Frees the instance, and returns null, if no id is left. */
static struct instance *add_instance(struct registry *registry, struct instance *instance)
{
    if (!indom_add(&registry->indoms[instance->serial], instance)) {
        stats_add(STATS_ID_ERRORS, 1);
        log_message("no instance id is left for %s: restart the agent", instance->name);
        instance_free(instance);
        return NULL;
    }
    if (instance->id >= registry->id_ceiling)
        registry_rewrite_journal(registry, instance->id, ID_BLOCK);
    else
        add_instance_entries(registry, instance);
    return instance;
}

/* Appends "#2" or higher to a name that is in use, or was lately. */
static void make_unique(const struct indom *indom, struct text *name)
{
    size_t base_length = name->length;
    uint32_t repeat = history_last_repeat(&indom->history, name->data, clock_wall() / SECOND);
    do {
        text_truncate(name, base_length);
        if (++repeat > 1)
            text_append_format(name, "#%u", repeat);
    } while (indom_find_name(indom, name->data) != NULL);
}

static struct instance *list_parent(struct registry *registry, enum family family,
                                    struct text *name, struct run *run, struct group *group)
{
    make_unique(&registry->indoms[family], name);
    struct instance *instance = instance_new(family, name->data);
    instance->run = run;
    instance->group = group;
    text_free(name);
    return add_instance(registry, instance);
}

void registry_list_run(struct registry *registry, struct run *run)
{
    struct text name = {0};
    const struct instance *job = run->job->listener_data;
    if (!run_is_job(run) && job == NULL)
        return;
    if (!run_is_job(run))
        text_append_format(&name, "%s.", job->name);
    name_append_id(&name, run->id);
    run->listener_data =
        list_parent(registry, run_is_job(run) ? FAMILY_JOB : FAMILY_STEP, &name, run, NULL);
}

void registry_list_groups(struct registry *registry)
{
    struct watch_node *root = registry->tracker->tree.root;
    if (registry->listed_groups_added == registry->tracker->groups_added)
        return;
    registry->listed_groups_added = registry->tracker->groups_added;
    for (struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        struct group *group = group_of(node);
        if (group->listener_data != NULL || node->cgroup.present == 0)
            continue;
        struct text name = {0};
        name_append_path(&name, cgroup_display_path(&node->cgroup));
        group->listener_data = list_parent(registry, FAMILY_GROUP, &name, NULL, group);
    }
}

/* The id is a hash of the name, which needs no record to be the same for ever. Frees the name. */
static void list_by_name(struct indom *indom, struct text *name, size_t number)
{
    int32_t id = (int32_t)(text_hash(name->data) % INT32_MAX);
    if (indom_find_name(indom, name->data) == NULL)
        indom_put(indom, id, name->data)->number = (uint32_t)number;
    text_free(name);
}

void registry_list_mounts(struct registry *registry)
{
    const struct hierarchies *hierarchies = &registry->tracker->hierarchies;
    struct indom *indom = &registry->indoms[SERIAL_MOUNT];
    indom_clear(indom);
    for (hierarchy_set rest = hierarchies->mounted; rest != 0; rest &= rest - 1) {
        struct text name = {0};
        name_append_path(&name, hierarchies->items[hierarchy_first(rest)].point);
        list_by_name(indom, &name, hierarchy_first(rest));
    }
    indom_sort(indom);
}

void registry_list_sensors(struct registry *registry)
{
    const struct readings *readings = registry->tracker->readings;
    struct indom *indom = &registry->indoms[SERIAL_SENSOR];
    indom_clear(indom);
    for (size_t i = 0; i < readings->sensor_count + readings->gpu_count; i++) {
        int32_t index =
            i < readings->sensor_count ? 0 : readings->gpus[i - readings->sensor_count].index;
        if (index < 0)
            continue;
        struct text name = {0};
        if (i < readings->sensor_count)
            text_append(&name, readings->sensors[i].name);
        else
            text_append_format(&name, "gpu:gpu%d", index);
        list_by_name(indom, &name, i);
    }
    indom_sort(indom);
}

void registry_list_sources(struct registry *registry)
{
    struct indom *indom = &registry->indoms[SERIAL_SOURCE];
    indom_clear(indom);
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        struct text name = {0};
        text_append(&name, power_source_names[i]);
        list_by_name(indom, &name, i);
    }
    indom_sort(indom);
}

static size_t child_position(const struct instance *parent, uint32_t serial, uint32_t number)
{
    size_t low = 0;
    for (size_t high = parent->children.count; low < high;) {
        const struct instance *middle = parent->children.items[(low + high) / 2];
        if (middle->serial < serial || (middle->serial == serial && middle->number < number))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

void registry_attach_child(struct instance *parent, struct instance *child)
{
    struct instances *children = &parent->children;
    size_t at = child_position(parent, child->serial, child->number);
    child->parent = parent;
    instances_append(children, child);
    memmove(&children->items[at + 1], &children->items[at],
            (children->count - 1 - at) * sizeof(struct instance *));
    children->items[at] = child;
}

static void list_child(struct registry *registry, struct instance *parent, enum shape shape,
                       uint32_t number)
{
    uint32_t serial = serial_of(parent->serial, shape);
    size_t at = child_position(parent, serial, number);
    if (at < parent->children.count && parent->children.items[at]->serial == serial &&
        parent->children.items[at]->number == number)
        return;

    struct text name = {0};
    text_append_format(&name, "%s::", parent->name);
    if (shape == SHAPE_PER_CPU)
        text_append_format(&name, "cpu%u", number);
    else if (shape == SHAPE_PER_GPU)
        text_append_format(
            &name, "gpu%d",
            registry->tracker->readings->gpus[job_gpu_find(&parent->run->energy, number)->position]
                .index);
    else
        name_append_id(&name, devices_find(&registry->tracker->devices, number)->name);
    /* A disk or GPU that is plugged in again can come back under a name in use. */
    for (size_t i = 0; shape != SHAPE_PER_CPU && i < parent->children.count; i++) {
        if (strcmp(parent->children.items[i]->name, name.data) == 0)
            text_append_format(&name, "#%zu", parent->children.count + 1);
    }
    struct instance *child = instance_new(serial, name.data);
    text_free(&name);
    child->number = number;
    child->parent = parent;
    if (add_instance(registry, child) != NULL)
        registry_attach_child(parent, child);
}

const struct figures *instance_figures(const struct instance *instance)
{
    instance = instance_holder(instance);
    if (instance->run != NULL)
        return &instance->run->figures;
    return instance->group != NULL ? instance->group->figures : NULL;
}

void registry_list_children(struct registry *registry, struct instance *parent, enum shape shape)
{
    const struct figures *figures = instance_figures(parent);
    if (figures == NULL)
        return;
    for (size_t i = 0; shape == SHAPE_PER_CPU && i < figures->percpu.count; i++)
        list_child(registry, parent, shape, figures->percpu.items[i].cpu);
    for (size_t i = 0; shape == SHAPE_PER_DEVICE && i < figures->io.count; i++)
        list_child(registry, parent, shape, figures->io.items[i].device);
    for (size_t i = 0; shape == SHAPE_PER_GPU && i < parent->run->energy.gpu_count; i++) {
        size_t position = parent->run->energy.gpus[i].position;
        if (position != NO_POSITION && registry->tracker->readings->gpus[position].index >= 0)
            list_child(registry, parent, shape, parent->run->energy.gpus[i].key);
    }
}

void registry_labels(struct registry *registry, const struct instance *instance, bool with_user,
                     struct text *json)
{
    struct run *run = instance_run(instance);
    if (instance->last_labels != NULL)
        text_append(json, instance->last_labels);
    if (run == NULL)
        return;
    text_append(json, "{\"jobid\":");
    text_append_json(json, run->job->id);
    if (!run_is_job(run)) {
        text_append(json, ",\"stepid\":");
        text_append_json(json, run->id);
    }
    const struct user *owner = state_owner(registry->tracker, run);
    if (with_user && owner != NULL && owner->name != NULL) {
        text_append(json, ",\"user\":");
        text_append_json(json, owner->name);
    }
    text_append(json, "}");
}

static void mark_gone(struct registry *registry, struct instance *instance)
{
    if (instance->fetched_ns > clock_monotonic() - NAMED_AFTER_FETCH_NS &&
        !registry->tracker->stopping) {
        struct text labels = {0};
        registry_labels(registry, instance, !site_policy_is_private(registry->tracker), &labels);
        instance->last_labels = labels.data;
    }
    instance->gone = true;
    instance->run = NULL;
    instance->group = NULL;
    instance->parent = NULL;
    registry->indoms[instance->serial].gone_count++;
    if (instance->final_values != NULL && !registry->tracker->stopping)
        add_final_values_entry(registry, instance);
}

static void remove_instance(struct registry *registry, struct instance *parent)
{
    if (parent == NULL)
        return;
    history_remember(&registry->indoms[parent->serial].history, parent->name,
                     clock_wall() / SECOND);
    for (size_t i = 0; i < parent->children.count; i++)
        mark_gone(registry, parent->children.items[i]);
    instances_free(&parent->children);
    mark_gone(registry, parent);
}

static void save_values(struct registry *registry, struct instance *instance)
{
    char *values = saved_values_format(registry->tracker, instance);
    bool is_new = instance->final_values == NULL || strcmp(values, instance->final_values) != 0;
    free(instance->final_values);
    instance->final_values = values;
    if (is_new)
        add_final_values_entry(registry, instance);
}

static void save_final_values(struct registry *registry, struct instance *instance)
{
    registry_list_children(registry, instance, SHAPE_PER_DEVICE);
    if (run_is_job(instance->run))
        registry_list_children(registry, instance, SHAPE_PER_GPU);
    for (size_t i = 0; i < instance->children.count; i++) {
        /* Per-CPU times are all in one value of their parent's. */
        if (instance->children.items[i]->serial / FAMILY_COUNT != SHAPE_PER_CPU)
            save_values(registry, instance->children.items[i]);
    }
    save_values(registry, instance);
    /* A job's counters hold its clock, by which the next agent matches its Epilog. */
    if (instance->run->life.closed && !run_is_job(instance->run)) {
        free(instance->counters);
        instance->counters = NULL;
    }
}

void registry_note_change(struct registry *registry, struct instance *instance)
{
    if (instance == NULL || instance->has_changed)
        return;
    instance->has_changed = true;
    instances_append(&registry->changed, instance);
}

void registry_flush(struct registry *registry)
{
    for (size_t i = 0; i < registry->changed.count; i++) {
        struct instance *instance = registry->changed.items[i];
        const struct run *run = instance->run;
        bool is_due = instance->has_changed && run != NULL && !run->life.is_restored;
        if (is_due && run_is_over(run))
            save_final_values(registry, instance);
        /* If it goes while no agent runs, the next one can still say whose it was. */
        else if (is_due && (run_is_job(run) || instance->final_values != NULL))
            save_values(registry, instance);
        instance->has_changed = false;
    }
    journal_flush(&registry->journal);
}

/* An instance is never renamed, so it makes way for a new one. */
static void list_anew(struct registry *registry, struct instance *old)
{
    struct run *run = old->run;
    remove_instance(registry, old);
    run->listener_data = NULL;
    registry_list_run(registry, run);
    struct instance *instance = run->listener_data;
    if (instance == NULL)
        return;
    if (old->counters != NULL) {
        instance->counters = alloc_string(old->counters);
        add_counters_entry(registry, instance);
    }
    registry_note_change(registry, instance);
}

static bool has_outdated_name(const struct instance *job)
{
    struct text name = {0};
    name_append_id(&name, job->run->id);
    size_t length = name_split_repeat(job->name, &(uint32_t){0});
    bool differs = length != name.length || strncmp(job->name, name.data, length) != 0;
    text_free(&name);
    return differs;
}

/* For jobs that were listed under their SLUID, and whose number has been found. */
static void list_under_new_ids(struct registry *registry)
{
    const struct instances *steps = &registry->indoms[FAMILY_STEP].instances;
    for (size_t i = 0; i < registry->changed.count; i++) {
        struct instance *instance = registry->changed.items[i];
        const struct run *job = instance->run;
        if (job == NULL || !run_is_job(job) || job->life.is_restored ||
            !has_outdated_name(instance))
            continue;
        list_anew(registry, instance);
        for (size_t j = 0, count = steps->count; j < count; j++) {
            if (steps->items[j]->run != NULL && steps->items[j]->run->job == job)
                list_anew(registry, steps->items[j]);
        }
    }
}

static void run_listed(void *context, struct run *run)
{
    struct registry *registry = context;
    if (registry->tracker->stopping)
        return;
    if (registry->restored) {
        registry_list_run(registry, run);
        return;
    }
    registry->early_runs = alloc_room(registry->early_runs, &registry->early_capacity,
                                      registry->early_count + 1, sizeof(struct run *));
    registry->early_runs[registry->early_count++] = run;
}

static void run_counters_changed(void *context, struct run *run, const char *counters)
{
    struct instance *instance = run->listener_data;
    if (instance == NULL)
        return;
    free(instance->counters);
    instance->counters = alloc_string(counters);
    add_counters_entry(context, instance);
}

static void run_directory_added(void *context, struct run *run, size_t hierarchy)
{
    struct registry *registry = context;
    if (run->listener_data != NULL)
        add_key_entry(registry, run->listener_data,
                      group_key(registry->tracker, run->group, hierarchy));
}

static void run_changed(void *context, struct run *run)
{
    registry_note_change(context, run->listener_data);
}

static void run_dropped(void *context, struct run *run)
{
    remove_instance(context, run->listener_data);
    run->listener_data = NULL;
}

static void group_dropped(void *context, struct group *group)
{
    remove_instance(context, group->listener_data);
}

struct tracker_listener registry_listener(struct registry *registry)
{
    return (struct tracker_listener){
        registry,    run_listed,  run_directory_added, run_counters_changed,
        run_changed, run_dropped, group_dropped};
}

void registry_maintain(struct registry *registry)
{
    list_under_new_ids(registry);
    registry_flush(registry);
    int64_t now_ns = clock_monotonic();
    if (registry->changed.count > 0)
        registry->changed_ns = now_ns;
    registry->changed.count = 0;
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++)
        indom_free_gone(&registry->indoms[serial], now_ns - NAMED_AFTER_FETCH_NS);

    maintain_journal(registry);
}
