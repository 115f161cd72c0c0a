#include "jobs/ledger/idset.h"

#include "common/alloc.h"
#include "common/text.h"

#include <stdlib.h>

uint64_t idset_hash(const char *record_id)
{
    uint64_t hash = text_hash(record_id);
    return hash != 0 ? hash : 1;
}

static uint64_t *slot_for(const struct idset *set, uint64_t hash)
{
    size_t at = (size_t)(hash ^ hash >> 32) & (set->capacity - 1);
    while (set->slots[at] != 0 && set->slots[at] != hash)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

bool idset_has(const struct idset *set, uint64_t hash)
{
    return set->count > 0 && *slot_for(set, hash) != 0;
}

static void grow(struct idset *set)
{
    struct idset old = *set;
    set->capacity = old.capacity > 0 ? 2 * old.capacity : 64;
    set->slots = alloc_zeroed(set->capacity, sizeof *set->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i] != 0)
            *slot_for(set, old.slots[i]) = old.slots[i];
    }
    free(old.slots);
}

bool idset_add(struct idset *set, uint64_t hash)
{
    if (hash == 0 || idset_has(set, hash))
        return false;
    if (4 * (set->count + 1) > 3 * set->capacity)
        grow(set);
    *slot_for(set, hash) = hash;
    set->count++;
    return true;
}

void idset_free(struct idset *set)
{
    free(set->slots);
    *set = (struct idset){0};
}
