#include "jobs/model/hash.h"

#include "common/alloc.h"

#include <stdlib.h>
#include <string.h>

struct name {
    struct hashed link;
    char text[];
};

/* Its address is random, so users cannot choose names that collide. */
static const char secret;

uint64_t hash_number(uint64_t hash, uint64_t number)
{
    __uint128_t product =
        (__uint128_t)(hash ^ number ^ (uintptr_t)&secret) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    size_t left = strlen(text);
    uint64_t word = 0;
    for (; left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = hash_number(hash, word);
    }
    for (word = 0; left > 0; left--)
        word = word << 8 | (uint8_t)*text++;
    return hash_number(hash, word);
}

static struct hashed **slot_of(const struct hash_table *table, uint64_t hash)
{
    return &table->slots[hash & (table->size - 1)];
}

static struct hashed *first_with(struct hashed *item, uint64_t hash)
{
    while (item != NULL && item->hash != hash)
        item = item->next;
    return item;
}

void *hash_first(const struct hash_table *table, uint64_t hash)
{
    return table->size > 0 ? first_with(*slot_of(table, hash), hash) : NULL;
}

void *hash_next(const struct hashed *item)
{
    return first_with(item->next, item->hash);
}

void hash_prefetch(const struct hash_table *table, uint64_t hash)
{
    if (table->size > 0)
        __builtin_prefetch(slot_of(table, hash));
}

static void link_in(struct hash_table *table, struct hashed *item)
{
    struct hashed **slot = slot_of(table, item->hash);
    item->next = *slot;
    *slot = item;
}

static void grow(struct hash_table *table)
{
    struct hash_table old = *table;
    table->size = old.size > 0 ? 4 * old.size : 64;
    table->slots = alloc_zeroed(table->size, sizeof(struct hashed *));
    for (size_t i = 0; i < old.size; i++) {
        while (old.slots[i] != NULL) {
            struct hashed *item = old.slots[i];
            old.slots[i] = item->next;
            link_in(table, item);
        }
    }
    free(old.slots);
}

void hash_add(struct hash_table *table, struct hashed *item, uint64_t hash)
{
    /* Sparse, since each item passed over is a cache miss. */
    if (2 * table->count++ >= table->size)
        grow(table);
    item->hash = hash;
    link_in(table, item);
}

void hash_remove(struct hash_table *table, struct hashed *item)
{
    struct hashed **link = slot_of(table, item->hash);
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    table->count--;
}

void hash_free(struct hash_table *table)
{
    free(table->slots);
    *table = (struct hash_table){0};
}

void hash_free_with_items(struct hash_table *table)
{
    for (size_t i = 0; i < table->size; i++) {
        while (table->slots[i] != NULL) {
            struct hashed *item = table->slots[i];
            table->slots[i] = item->next;
            free(item);
        }
    }
    hash_free(table);
}

static struct name *find_name(const struct hash_table *names, const char *name, uint64_t hash)
{
    struct name *kept = hash_first(names, hash);
    while (kept != NULL && strcmp(kept->text, name) != 0)
        kept = hash_next(&kept->link);
    return kept;
}

const char *hash_intern(struct hash_table *names, const char *name)
{
    if (name == NULL)
        return NULL;
    uint64_t hash = hash_text(0, name);
    struct name *kept = find_name(names, name, hash);
    if (kept == NULL) {
        size_t size = strlen(name) + 1;
        kept = alloc_zeroed(1, sizeof *kept + size);
        memcpy(kept->text, name, size);
        hash_add(names, &kept->link, hash);
    }
    return kept->text;
}

bool hash_has_name(const struct hash_table *names, const char *name)
{
    return find_name(names, name, hash_text(0, name)) != NULL;
}
