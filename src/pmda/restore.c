#include "pmda/restore.h"

#include "common/index.h"
#include "common/log.h"
#include "pmda/names.h"
#include "pmda/records.h"
#include "tracker/memo.h"
#include "tracker/unit.h"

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
