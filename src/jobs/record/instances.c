#include "jobs/record/instances.h"

#include "common/index.h"

static int compare_ids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct instance *)left)->id, ((const struct instance *)right)->id);
}

static int compare_items(const void *left, const void *right)
{
    return compare_ids(*(struct instance *const *)left, *(struct instance *const *)right);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct instance *)left)->name, ((const struct instance *)right)->name);
}

static struct instance *find_among(struct instances *instances, size_t count, int id)
{
    /* Values mostly come in order. */
    size_t next = instances->last_found + 1;
    if (next >= count || instances->items[next]->id != id) {
        const struct instance *key = &(struct instance){.id = id};
        struct instance **found =
            count > 0 ? bsearch(&key, instances->items, count, sizeof(void *), compare_items)
                      : NULL;
        if (found == NULL)
            return NULL;
        next = (size_t)(found - instances->items);
    }
    instances->last_found = next;
    return instances->items[next];
}

struct instance *instances_find(struct instances *instances, int id)
{
    return find_among(instances, instances->count, id);
}

struct instance *instances_find_name(const struct instances *instances, const char *name,
                                     size_t length)
{
    struct instance key = {.name = alloc_checked(strndup(name, length))};
    struct instance *found = index_find(&instances->by_name, &key, compare_names);
    free(key.name);
    return found;
}

static void ask(struct instances *instances)
{
    int *ids = NULL;
    char **names = NULL;
    int count = pmGetInDom(instances->indom, &ids, &names);
    instances->asked = true;
    if (count <= 0)
        return;
    instances->listing_count = (size_t)count;
    instances->listing = alloc_zeroed(instances->listing_count, sizeof *instances->listing);
    for (int i = 0; i < count; i++)
        instances->listing[i] = (struct instance){ids[i], alloc_string(names[i])};
    qsort(instances->listing, instances->listing_count, sizeof *instances->listing, compare_ids);
    free(ids);
    free(names);
}

void instances_forget_listing(struct instances *instances)
{
    for (size_t i = 0; i < instances->listing_count; i++)
        free(instances->listing[i].name);
    free(instances->listing);
    instances->listing = NULL;
    instances->listing_count = 0;
    instances->asked = false;
}

static void add(struct instances *instances, int id)
{
    if (!instances->asked)
        ask(instances);
    struct instance *listed = instances->listing_count > 0
                                  ? bsearch(&(struct instance){.id = id}, instances->listing,
                                            instances->listing_count, sizeof *listed, compare_ids)
                                  : NULL;
    if (listed == NULL || listed->name == NULL)
        return;
    struct instance *instance = alloc_zeroed(1, sizeof *instance);
    *instance = (struct instance){id, listed->name, .has_value = true};
    listed->name = NULL;
    instances->items =
        alloc_room(instances->items, &instances->capacity, instances->count + 1, sizeof(void *));
    instances->items[instances->count++] = instance;
    /* A name that is used again stands for the newer instance. */
    index_remove(&instances->by_name, instance, compare_names);
    index_add(&instances->by_name, instance, compare_names);
}

void instances_learn(struct instances *instances, const pmValueSet *values)
{
    size_t known = instances->count;
    const pmValue *list = values->vlist;
    for (int i = 0; i < values->numval; i++) {
        struct instance *instance = find_among(instances, known, list[i].inst);
        if (instance != NULL)
            instance->has_value = true;
        else
            add(instances, list[i].inst);
    }
    if (instances->count > known)
        qsort(instances->items, instances->count, sizeof(void *), compare_items);
}

void instances_prune(struct instances *instances,
                     bool (*keep)(const struct instances *, struct instance *, void *),
                     void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < instances->count; i++) {
        struct instance *instance = instances->items[i];
        if (keep(instances, instance, context)) {
            instance->has_value = false;
            instances->items[kept++] = instance;
            continue;
        }
        const struct instance *named = index_find(&instances->by_name, instance, compare_names);
        if (named != NULL && named == instance)
            index_remove(&instances->by_name, instance, compare_names);
        free(instance->name);
        free(instance);
    }
    instances->count = kept;
}

void instances_close(struct instances *instances)
{
    instances_forget_listing(instances);
    free(instances->items);
}
