/* A chained hash table, for look-ups by the million. All zeros is the empty table. */
#ifndef JOBS_MODEL_HASH_H
#define JOBS_MODEL_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of each item. */
struct hashed {
    struct hashed *next;
    uint64_t hash;
};

struct hash_table {
    struct hashed **slots;
    size_t size;
    size_t count;
};

/* Each adds something to a hash, which starts as 0. Hashes differ from one run to the next. */
uint64_t hash_number(uint64_t hash, uint64_t number);
uint64_t hash_text(uint64_t hash, const char *text);

/* The first item with this hash, then the one after `item`; null if there is none. */
void *hash_first(const struct hash_table *table, uint64_t hash);
void *hash_next(const struct hashed *item);

/* Starts loading where such items are into the processor's cache. */
void hash_prefetch(const struct hash_table *table, uint64_t hash);

void hash_add(struct hash_table *table, struct hashed *item, uint64_t hash);
void hash_remove(struct hash_table *table, struct hashed *item);
/* Leaves the items to their owner. */
void hash_free(struct hash_table *table);
void hash_free_with_items(struct hash_table *table);

/* The table's one copy of a name, so that names can be compared as pointers. Null stays null. */
const char *hash_intern(struct hash_table *names, const char *name);
bool hash_has_name(const struct hash_table *names, const char *name);

#endif
