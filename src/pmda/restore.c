#include "pmda/restore.h"

#include "common/index.h"
#include "common/log.h"
#include "pmda/names.h"
#include "pmda/records.h"
#include "tracker/memo.h"
#include "tracker/unit.h"

enum {
    /* Far above the job numbers that people type unquoted, and so by mistake as ids. */
    LOWEST_ID = 1 << 26,
    CLOCK_IDS = 1 << 29,
    HIGHEST_FIRST_ID = INT32_MAX - (1 << 26),
    FIRST_BLOCK = 4096,
};

struct saved {
    uint32_t serial;
    uint32_t id;
    uint64_t key;
    int64_t start_ns;
    char *name;
    bool claimed;
};

struct memo {
    uint64_t key;
    int64_t written_ns;
    char text[];
};

struct restorer {
    struct registry *registry;
    void *by_key;
    void *memos;
    void *taken; /* names and ids, as text: a damaged journal may hold one twice */
    struct saved **all;
    size_t count;
    size_t capacity;
};

static int compare_keys(const void *left, const void *right)
{
    const struct saved *a = left;
    const struct saved *b = right;
    return a->serial != b->serial ? INDEX_ORDER(a->serial, b->serial) : INDEX_ORDER(a->key, b->key);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

static struct saved *find(const struct restorer *restorer, uint32_t serial, uint64_t key)
{
    return index_find(&restorer->by_key, &(struct saved){.serial = serial, .key = key},
                      compare_keys);
}

static int compare_memos(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct memo *)left)->key, ((const struct memo *)right)->key);
}

static uint64_t memo_key(uint32_t serial, uint32_t id)
{
    return (uint64_t)serial << 32 | id;
}

/* The newest counts, which is not the last if a copy could no longer be written. */
static void take_memo(struct restorer *restorer, const struct record *record)
{
    uint64_t key = memo_key(record->serial, record->id);
    struct memo *earlier = index_find(&restorer->memos, &(struct memo){key}, compare_memos);
    if (earlier != NULL && earlier->written_ns > record->time_ns)
        return;
    struct memo *memo = alloc_zeroed(1, sizeof *memo + strlen(record->text) + 1);
    memo->key = key;
    memo->written_ns = record->time_ns;
    memcpy(memo->text, record->text, strlen(record->text));
    index_remove(&restorer->memos, memo, compare_memos);
    free(earlier);
    index_add(&restorer->memos, memo, compare_memos);
}

static void take_record(void *context, const struct record *record, bool this_boot)
{
    struct restorer *restorer = context;
    if (record->serial >= SERIAL_MOUNT)
        return;
    if (record->kind == RECORD_MEMO) {
        take_memo(restorer, record);
        return;
    }
    struct saved *known = find(restorer, record->serial, record->key);
    if (!name_is_valid(record->text) || (known != NULL && known->id == record->id))
        return;
    /* Every service starts again at boot, and should have its plain name again. */
    if (record->serial == FAMILY_GROUP && !this_boot)
        return;
    if (record->kind == RECORD_PAST) {
        history_remember(&restorer->registry->domains[record->serial].history, record->text,
                         record->time_ns / SECOND);
        return;
    }

    struct saved *saved = alloc_zeroed(1, sizeof *saved);
    *saved = (struct saved){.serial = record->serial,
                            .id = record->id,
                            .key = record->key,
                            .start_ns = record->time_ns,
                            .name = alloc_string(record->text)};
    restorer->all =
        alloc_room(restorer->all, &restorer->capacity, restorer->count + 1, sizeof(struct saved *));
    restorer->all[restorer->count++] = saved;
    /* Inode numbers start again at each boot. */
    if (!this_boot || (known != NULL && known->id > saved->id))
        return;
    index_remove(&restorer->by_key, saved, compare_keys);
    index_add(&restorer->by_key, saved, compare_keys);
}

static bool take(struct restorer *restorer, char *text)
{
    bool is_free = index_find(&restorer->taken, text, compare_texts) == NULL;
    if (is_free)
        index_add(&restorer->taken, text, compare_texts);
    else
        free(text);
    return is_free;
}

static struct instance *claim(struct restorer *restorer, struct saved *saved)
{
    if (!take(restorer, alloc_format("%u name %s", saved->serial, saved->name)) ||
        !take(restorer, alloc_format("%u id %u", saved->serial, saved->id)))
        return NULL;
    struct instance *instance =
        domain_put(&restorer->registry->domains[saved->serial], (int32_t)saved->id, saved->name);

    saved->claimed = true;
    return instance;
}

static struct saved *find_group(const struct restorer *restorer, enum family family,
                                const struct group *group)
{
    struct saved *newest = NULL;
    for (hierarchy_set rest = group != NULL ? group->node.cgroup.present : 0; rest != 0;
         rest &= rest - 1) {
        uint64_t key = group_key(restorer->registry->tracker, group, hierarchy_first(rest));
        struct saved *saved = find(restorer, family, key);
        if (saved != NULL && (newest == NULL || saved->id > newest->id))
            newest = saved;
    }
    return newest;
}

static void claim_unit(struct restorer *restorer, struct unit *unit)
{
    if (!unit_is_job(unit) && unit->job->listing == NULL)
        return;
    struct saved *saved =
        find_group(restorer, unit_is_job(unit) ? FAMILY_JOB : FAMILY_STEP, unit->group);
    struct instance *instance = saved != NULL ? claim(restorer, saved) : NULL;
    if (instance == NULL)
        return;
    instance->unit = unit;
    unit->listing = instance;
    unit->start_ns = saved->start_ns;
    const struct memo *memo = index_find(
        &restorer->memos, &(struct memo){memo_key(saved->serial, saved->id)}, compare_memos);
    if (memo != NULL) {
        instance->memo = alloc_string(memo->text);
        memo_restore(restorer->registry->tracker, unit, memo->text);
    }
}

static void claim_groups(struct restorer *restorer)
{
    struct watch_node *root = restorer->registry->tracker->tree.root;
    for (struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        struct saved *saved = find_group(restorer, FAMILY_GROUP, group_of(node));
        struct instance *instance = saved != NULL ? claim(restorer, saved) : NULL;
        if (instance != NULL)
            instance->group = group_of(node);
        group_of(node)->listing = instance;
    }
}

static void claim_parts(struct restorer *restorer)
{
    struct domain *domains = restorer->registry->domains;
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        domain_sort(&domains[family]);
    for (size_t i = 0; i < restorer->count; i++) {
        struct saved *saved = restorer->all[i];
        if (saved->serial < FAMILY_COUNT || find(restorer, saved->serial, saved->key) != saved)
            continue;
        struct instance *whole = domain_find_id(&domains[saved->serial % FAMILY_COUNT],
                                                (int32_t)(saved->key >> 32 & INT32_MAX));
        struct instance *part = whole != NULL ? claim(restorer, saved) : NULL;
        if (part != NULL) {
            part->part = (uint32_t)saved->key;
            registry_attach_part(whole, part);
        }
    }
}

static void claim_all(struct restorer *restorer)
{
    for (size_t i = 0; i < restorer->registry->early_count; i++)
        claim_unit(restorer, restorer->registry->early_units[i]);
    claim_groups(restorer);
    claim_parts(restorer);
}

static void finish(struct restorer *restorer)
{
    for (size_t i = 0; i < restorer->count; i++) {
        struct saved *saved = restorer->all[i];
        if (!saved->claimed && saved->serial < FAMILY_COUNT)
            history_remember(&restorer->registry->domains[saved->serial].history, saved->name,
                             clock_wall() / SECOND);
        if (find(restorer, saved->serial, saved->key) == saved)
            index_remove(&restorer->by_key, saved, compare_keys);
        free(saved->name);

        free(saved);
    }
    free(restorer->all);
    tdestroy(restorer->taken, free);
    tdestroy(restorer->memos, free);
}

/* Without a record the clock keeps runs apart: 1,000 ids a second, coming round in six days. */
static int32_t clock_offset(void)
{
    return (int32_t)(clock_wall() / MILLISECOND % CLOCK_IDS);
}

int restore_instances(struct registry *registry)
{
    struct restorer restorer = {.registry = registry};
    uint32_t recorded = journal_read(&registry->journal, take_record, &restorer);
    bool usable = recorded != 0 && recorded <= HIGHEST_FIRST_ID;
    if (usable)
        claim_all(&restorer);
    finish(&restorer);

    int32_t ceiling = usable ? (int32_t)recorded : LOWEST_ID + clock_offset();
    if (!records_rewrite(registry, ceiling, FIRST_BLOCK)) {
        log_message("instance ids cannot be saved: they will change at the next restart");
        /* The next run will read the same stale ceiling. */
        if (usable)
            ceiling += clock_offset() % (HIGHEST_FIRST_ID - ceiling + 1);
    }
    int status = domains_seed(registry->domains, SERIAL_COUNT, ceiling);
    if (status < 0)
        return status;

    registry->restored = true;
    for (size_t i = 0; i < registry->early_count; i++) {
        /* One that went during the scan cannot be told from one that the last run had listed. */
        struct unit *unit = registry->early_units[i];
        if (unit->listing == NULL && (unit->group != NULL || unit->witnessed))
            registry_list_unit(registry, unit);
    }
    registry->early_count = 0;
    journal_flush(&registry->journal);
    return 0;
}
