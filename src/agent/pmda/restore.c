#include "agent/pmda/restore.h"

#include "agent/pmda/saved_values.h"
#include "agent/tracker/saved_counters.h"
#include "common/index.h"
#include "common/log.h"
#include "common/scan.h"

#include <inttypes.h>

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

/* The newest entry of one kind for one instance. */
struct saved_text {
    uint64_t key;
    uint32_t job_id; /* of the instance of a step's job */
    int64_t written_ns;
    char text[];
};

struct restorer {
    struct registry *registry;
    void *by_key;
    void *texts;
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

static int compare_saved_texts(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct saved_text *)left)->key,
                       ((const struct saved_text *)right)->key);
}

static uint64_t text_key(enum entry_kind kind, uint32_t serial, uint32_t id)
{
    return (uint64_t)kind << 48 | (uint64_t)serial << 32 | id;
}

static struct saved_text *find_text(const struct restorer *restorer, enum entry_kind kind,
                                    uint32_t serial, uint32_t id)
{
    return index_find(&restorer->texts, &(struct saved_text){text_key(kind, serial, id)},
                      compare_saved_texts);
}

/* The newest is not the last, if a copy could no longer be written. */
static void load_text(struct restorer *restorer, const struct journal_entry *entry)
{
    struct saved_text *earlier = find_text(restorer, entry->kind, entry->serial, entry->id);
    if (earlier != NULL && earlier->written_ns > entry->time_ns)
        return;
    struct saved_text *saved = alloc_zeroed(1, sizeof *saved + strlen(entry->text) + 1);
    saved->key = text_key(entry->kind, entry->serial, entry->id);
    saved->job_id = (uint32_t)entry->key;
    saved->written_ns = entry->time_ns;
    memcpy(saved->text, entry->text, strlen(entry->text));
    index_remove(&restorer->texts, saved, compare_saved_texts);
    free(earlier);
    index_add(&restorer->texts, saved, compare_saved_texts);
}

/* Null unless the instance was still listed, with its final values, when the last agent stopped. */
static const struct saved_text *find_final_values(const struct restorer *restorer,
                                                  const struct saved_instance *saved)
{
    const struct saved_text *values =
        find_text(restorer, ENTRY_FINAL_VALUES, saved->serial, saved->id);
    return values != NULL && values->text[0] != '\0' ? values : NULL;
}

static void load_entry(void *context, const struct journal_entry *entry, bool this_boot)
{
    struct restorer *restorer = context;
    if (entry->serial >= SERIAL_MOUNT)
        return;
    if (entry->kind != ENTRY_LISTED && entry->kind != ENTRY_PAST_NAME) {
        if (this_boot)
            load_text(restorer, entry);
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

static bool reserve_instance(struct restorer *restorer, const struct saved_instance *saved)
{
    return reserve(restorer, alloc_format("%u name %s", saved->serial, saved->name)) &&
           reserve(restorer, alloc_format("%u id %u", saved->serial, saved->id));
}

static struct instance *put_instance(struct restorer *restorer, struct saved_instance *saved)
{
    saved->restored = true;
    return indom_put(&restorer->registry->indoms[saved->serial], (int32_t)saved->id, saved->name);
}

static struct instance *restore_instance(struct restorer *restorer, struct saved_instance *saved)
{
    return reserve_instance(restorer, saved) ? put_instance(restorer, saved) : NULL;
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
    /* Its daemons may have gone since the last agent read its number. */
    const char *name = saved->name;
    uint32_t number = 0;
    if (run->sluid.is_unknown && scan_number32(&name, &number))
        sluid_set_number(restorer->registry->tracker, run, number);
    const struct saved_text *counters =
        find_text(restorer, ENTRY_COUNTERS, saved->serial, saved->id);
    if (counters != NULL) {
        instance->counters = alloc_string(counters->text);
        saved_counters_restore(restorer->registry->tracker, run, counters->text);
    }
    const struct saved_text *values = find_final_values(restorer, saved);
    if (values != NULL && saved_values_resume(restorer->registry->tracker, run, values->text))
        instance->final_values = alloc_string(values->text);
}

static void restore_ended_run(struct restorer *restorer, struct saved_instance *saved,
                              const char *values, struct run *job)
{
    struct registry *registry = restorer->registry;
    if (!reserve_instance(restorer, saved))
        return;
    const struct saved_text *counters =
        find_text(restorer, ENTRY_COUNTERS, saved->serial, saved->id);
    int64_t boot_time_ns = saved_counters_boot_time(counters != NULL ? counters->text : "");
    int64_t clock_step_ns = clock_boot_time() - boot_time_ns;
    struct period seen = {saved->start_ns, registry->tracker->outages.watched_ns - clock_step_ns};
    struct run *run = saved_values_restore(registry->tracker, values, job, seen);
    if (run == NULL)
        return;
    run->boot_time_ns = boot_time_ns;
    struct instance *instance = put_instance(restorer, saved);
    instance->run = run;
    if (counters != NULL && job == NULL)
        instance->counters = alloc_string(counters->text);
    /* The end that it has been given must hold at the next start too. */
    instance->final_values =
        alloc_format("%" PRId64 "%s", run->end_ns, values + strcspn(values, " "));
    run->listener_data = instance;
}

static void restore_ended_runs(struct restorer *restorer, enum family family)
{
    struct indom *jobs = &restorer->registry->indoms[FAMILY_JOB];
    indom_sort(jobs);
    for (size_t i = 0; i < restorer->count; i++) {
        struct saved_instance *saved = restorer->all[i];
        const struct saved_text *values =
            saved->serial == family ? find_final_values(restorer, saved) : NULL;
        const struct instance *job = values != NULL && family == FAMILY_STEP
                                         ? indom_find_id(jobs, (int32_t)values->job_id)
                                         : NULL;
        if (values != NULL && (family == FAMILY_JOB || job != NULL))
            restore_ended_run(restorer, saved, values->text, job != NULL ? job->run : NULL);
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
            registry_attach_child(parent, child);
            const struct saved_text *values = find_final_values(restorer, saved);
            if (values != NULL && parent->run != NULL)
                child->final_values = alloc_string(values->text);
        }
    }
}

static void restore_all(struct restorer *restorer)
{
    const struct saved_text *outages = find_text(restorer, ENTRY_OUTAGES, 0, 0);
    if (outages != NULL)
        outages_restore(&restorer->registry->tracker->outages, outages->text);
    for (size_t i = 0; i < restorer->registry->early_count; i++)
        restore_run(restorer, restorer->registry->early_runs[i]);
    restore_ended_runs(restorer, FAMILY_JOB);
    restore_ended_runs(restorer, FAMILY_STEP);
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
    tdestroy(restorer->texts, free);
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
    outages_add(&registry->tracker->outages);

    int32_t ceiling = usable ? (int32_t)recorded : MIN_ID + clock_offset();
    if (!registry_rewrite_journal(registry, ceiling, FIRST_BLOCK)) {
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
        registry_note_change(registry, run->listener_data);
    }
    registry->early_count = 0;
    registry_maintain(registry);
    return 0;
}
