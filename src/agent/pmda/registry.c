#include "agent/pmda/registry.h"

#include "agent/pmda/indom.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/run.h"
#include "agent/tracker/saved_counters.h"
#include "agent/tracker/state.h"
#include "common/file.h"
#include "common/index.h"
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
            struct journal_entry entry = counters_entry(instances->items[i]);
            if (!instances->items[i]->gone)
                add_instance_entries(registry, instances->items[i]);
            if (!instances->items[i]->gone && entry.text != NULL)
                journal_add(&registry->journal, &entry);
        }
    }
}

/* Records a ceiling with `room` for new ids. False if the record could not be written. */
static bool rewrite_journal(struct registry *registry, int32_t highest_id, int32_t room)
{
    registry->id_ceiling = highest_id < INT32_MAX - room ? highest_id + room : INT32_MAX;
    registry->rewritten_ns = clock_monotonic();
    add_all_entries(registry);
    return journal_replace(&registry->journal);
}

static void add_counters_entry(struct registry *registry, const struct instance *instance)
{
    struct journal_entry entry = counters_entry(instance);
    journal_add_counters(&registry->journal, &entry);
}

/* Writes out what was added, and rewrites a journal that is long, old or failing. */
static void maintain_journal(struct registry *registry)
{
    struct journal *journal = &registry->journal;
    int64_t age_ns = clock_monotonic() - registry->rewritten_ns;
    journal_flush(journal);
    if ((journal_is_failing(journal) && age_ns > MINUTE) ||
        (journal->copies[0].appended_bytes > 0 && age_ns > HOUR)) {
        rewrite_journal(registry, registry->id_ceiling, 0);
    } else if (journal_is_too_long(journal)) {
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
    journal_flush(&registry->journal);
    journal_free(&registry->journal);
    for (uint32_t serial = 0; serial < SERIAL_COUNT; serial++)
        indom_clear(&registry->indoms[serial]);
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
        rewrite_journal(registry, instance->id, ID_BLOCK);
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

static void registry_list_run(struct registry *registry, struct run *run)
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

static void attach_child(struct instance *parent, struct instance *child)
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
        attach_child(parent, child);
}

const struct figures *instance_figures(const struct instance *instance)
{
    if (instance->parent != NULL)
        instance = instance->parent;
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

void registry_labels(struct registry *registry, const struct instance *instance, struct text *json)
{
    struct run *run = (instance->parent != NULL ? instance->parent : instance)->run;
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
    if (owner != NULL && owner->name != NULL) {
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
        registry_labels(registry, instance, &labels);
        instance->last_labels = labels.data;
    }
    instance->gone = true;
    instance->run = NULL;
    instance->group = NULL;
    instance->parent = NULL;
    registry->indoms[instance->serial].gone_count++;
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
        registry,    run_listed,   run_directory_added, run_counters_changed,
        run_dropped, group_dropped};
}

void registry_maintain(struct registry *registry)
{
    int64_t now_ns = clock_monotonic();
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++)
        indom_free_gone(&registry->indoms[serial], now_ns - NAMED_AFTER_FETCH_NS);

    maintain_journal(registry);
}

enum {
    /* Far above the job numbers that people type unquoted, and so by mistake as ids. */
    MIN_ID = 1 << 26,
    CLOCK_IDS = 1 << 29,
    MAX_FIRST_ID = INT32_MAX - (1 << 26),
    FIRST_BLOCK = 4096,
};

struct saved_instance {
    uint32_t serial;
    uint32_t id;
    uint64_t key;
    int64_t start_ns;
    char *name;
    bool restored;
};

struct saved_counters {
    uint64_t key;
    int64_t written_ns;
    char text[];
};

struct restorer {
    struct registry *registry;
    void *by_key;
    void *counters;
    void *taken; /* names and ids, as text: a damaged journal may hold one twice */
    struct saved_instance **all;
    size_t count;
    size_t capacity;
};

static int compare_keys(const void *left, const void *right)
{
    const struct saved_instance *a = left;
    const struct saved_instance *b = right;
    return a->serial != b->serial ? INDEX_ORDER(a->serial, b->serial) : INDEX_ORDER(a->key, b->key);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

static struct saved_instance *find_saved(const struct restorer *restorer, uint32_t serial,
                                         uint64_t key)
{
    return index_find(&restorer->by_key, &(struct saved_instance){.serial = serial, .key = key},
                      compare_keys);
}

static int compare_counters(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct saved_counters *)left)->key,
                       ((const struct saved_counters *)right)->key);
}

static uint64_t counters_key(uint32_t serial, uint32_t id)
{
    return (uint64_t)serial << 32 | id;
}

/* The newest counts, which is not the last if a copy could no longer be written. */
static void load_counters(struct restorer *restorer, const struct journal_entry *entry)
{
    uint64_t key = counters_key(entry->serial, entry->id);
    struct saved_counters *earlier =
        index_find(&restorer->counters, &(struct saved_counters){key}, compare_counters);
    if (earlier != NULL && earlier->written_ns > entry->time_ns)
        return;
    struct saved_counters *counters = alloc_zeroed(1, sizeof *counters + strlen(entry->text) + 1);
    counters->key = key;
    counters->written_ns = entry->time_ns;
    memcpy(counters->text, entry->text, strlen(entry->text));
    index_remove(&restorer->counters, counters, compare_counters);
    free(earlier);
    index_add(&restorer->counters, counters, compare_counters);
}

static void load_entry(void *context, const struct journal_entry *entry, bool this_boot)
{
    struct restorer *restorer = context;
    if (entry->serial >= SERIAL_MOUNT)
        return;
    if (entry->kind == ENTRY_COUNTERS) {
        load_counters(restorer, entry);
        return;
    }
    struct saved_instance *known = find_saved(restorer, entry->serial, entry->key);
    if (!name_is_valid(entry->text) || (known != NULL && known->id == entry->id))
        return;
    /* Every service starts again at boot, and should have its plain name again. */
    if (entry->serial == FAMILY_GROUP && !this_boot)
        return;
    if (entry->kind == ENTRY_PAST_NAME) {
        history_remember(&restorer->registry->indoms[entry->serial].history, entry->text,
                         entry->time_ns / SECOND);
        return;
    }

    struct saved_instance *saved = alloc_zeroed(1, sizeof *saved);
    *saved = (struct saved_instance){.serial = entry->serial,
                                     .id = entry->id,
                                     .key = entry->key,
                                     .start_ns = entry->time_ns,
                                     .name = alloc_string(entry->text)};
    restorer->all = alloc_room(restorer->all, &restorer->capacity, restorer->count + 1,
                               sizeof(struct saved_instance *));
    restorer->all[restorer->count++] = saved;
    /* Inode numbers start again at each boot. */
    if (!this_boot || (known != NULL && known->id > saved->id))
        return;
    index_remove(&restorer->by_key, saved, compare_keys);
    index_add(&restorer->by_key, saved, compare_keys);
}

static bool reserve(struct restorer *restorer, char *text)
{
    bool is_free = index_find(&restorer->taken, text, compare_texts) == NULL;
    if (is_free)
        index_add(&restorer->taken, text, compare_texts);
    else
        free(text);
    return is_free;
}

static struct instance *restore_instance(struct restorer *restorer, struct saved_instance *saved)
{
    if (!reserve(restorer, alloc_format("%u name %s", saved->serial, saved->name)) ||
        !reserve(restorer, alloc_format("%u id %u", saved->serial, saved->id)))
        return NULL;
    struct instance *instance =
        indom_put(&restorer->registry->indoms[saved->serial], (int32_t)saved->id, saved->name);

    saved->restored = true;
    return instance;
}

static struct saved_instance *find_group(const struct restorer *restorer, enum family family,
                                         const struct group *group)
{
    struct saved_instance *newest = NULL;
    for (hierarchy_set rest = group != NULL ? group->node.cgroup.present : 0; rest != 0;
         rest &= rest - 1) {
        uint64_t key = group_key(restorer->registry->tracker, group, hierarchy_first(rest));
        struct saved_instance *saved = find_saved(restorer, family, key);
        if (saved != NULL && (newest == NULL || saved->id > newest->id))
            newest = saved;
    }
    return newest;
}

static void restore_run(struct restorer *restorer, struct run *run)
{
    if (!run_is_job(run) && run->job->listener_data == NULL)
        return;
    struct saved_instance *saved =
        find_group(restorer, run_is_job(run) ? FAMILY_JOB : FAMILY_STEP, run->group);
    struct instance *instance = saved != NULL ? restore_instance(restorer, saved) : NULL;
    if (instance == NULL)
        return;
    instance->run = run;
    run->listener_data = instance;
    run->start_ns = saved->start_ns;
    const struct saved_counters *counters = index_find(
        &restorer->counters, &(struct saved_counters){counters_key(saved->serial, saved->id)},
        compare_counters);
    if (counters != NULL) {
        instance->counters = alloc_string(counters->text);
        saved_counters_restore(restorer->registry->tracker, run, counters->text);
    }
}

static void restore_groups(struct restorer *restorer)
{
    struct watch_node *root = restorer->registry->tracker->tree.root;
    for (struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        struct saved_instance *saved = find_group(restorer, FAMILY_GROUP, group_of(node));
        struct instance *instance = saved != NULL ? restore_instance(restorer, saved) : NULL;
        if (instance != NULL)
            instance->group = group_of(node);
        group_of(node)->listener_data = instance;
    }
}

static void restore_children(struct restorer *restorer)
{
    struct indom *indoms = restorer->registry->indoms;
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        indom_sort(&indoms[family]);
    for (size_t i = 0; i < restorer->count; i++) {
        struct saved_instance *saved = restorer->all[i];
        if (saved->serial < FAMILY_COUNT ||
            find_saved(restorer, saved->serial, saved->key) != saved)
            continue;
        struct instance *parent = indom_find_id(&indoms[saved->serial % FAMILY_COUNT],
                                                (int32_t)(saved->key >> 32 & INT32_MAX));
        struct instance *child = parent != NULL ? restore_instance(restorer, saved) : NULL;
        if (child != NULL) {
            child->number = (uint32_t)saved->key;
            attach_child(parent, child);
        }
    }
}

static void restore_all(struct restorer *restorer)
{
    for (size_t i = 0; i < restorer->registry->early_count; i++)
        restore_run(restorer, restorer->registry->early_runs[i]);
    restore_groups(restorer);
    restore_children(restorer);
}

static void finish_restore(struct restorer *restorer)
{
    for (size_t i = 0; i < restorer->count; i++) {
        struct saved_instance *saved = restorer->all[i];
        if (!saved->restored && saved->serial < FAMILY_COUNT)
            history_remember(&restorer->registry->indoms[saved->serial].history, saved->name,
                             clock_wall() / SECOND);
        if (find_saved(restorer, saved->serial, saved->key) == saved)
            index_remove(&restorer->by_key, saved, compare_keys);
        free(saved->name);

        free(saved);
    }
    free(restorer->all);
    tdestroy(restorer->taken, free);
    tdestroy(restorer->counters, free);
}

/* Without a record the clock keeps runs apart: 1,000 ids a second, coming round in six days. */
static int32_t clock_offset(void)
{
    return (int32_t)(clock_wall() / MILLISECOND % CLOCK_IDS);
}

int registry_restore(struct registry *registry)
{
    struct restorer restorer = {.registry = registry};
    uint32_t recorded = journal_read(&registry->journal, load_entry, &restorer);
    bool usable = recorded != 0 && recorded <= MAX_FIRST_ID;
    if (usable)
        restore_all(&restorer);
    finish_restore(&restorer);

    int32_t ceiling = usable ? (int32_t)recorded : MIN_ID + clock_offset();
    if (!rewrite_journal(registry, ceiling, FIRST_BLOCK)) {
        log_message("instance ids cannot be saved: they will change at the next restart");
        /* The next run will read the same stale ceiling. */
        if (usable)
            ceiling += clock_offset() % (MAX_FIRST_ID - ceiling + 1);
    }
    int status = indoms_load(registry->indoms, SERIAL_COUNT, ceiling);
    if (status < 0)
        return status;

    registry->restored = true;
    for (size_t i = 0; i < registry->early_count; i++) {
        /* One that went during the scan cannot be told from one that the last run had listed. */
        struct run *run = registry->early_runs[i];
        if (run->listener_data == NULL && (run->group != NULL || run->saw_start))
            registry_list_run(registry, run);
    }
    registry->early_count = 0;
    journal_flush(&registry->journal);
    return 0;
}
