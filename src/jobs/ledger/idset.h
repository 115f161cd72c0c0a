/* A set of record ids, by their 64-bit hashes. All zeros is the empty set. */
#ifndef JOBS_LEDGER_IDSET_H
#define JOBS_LEDGER_IDSET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct idset {
    uint64_t *slots;
    size_t capacity;
    size_t count;
};

/* Never 0. Stored in the spool, so it must never change. */
uint64_t idset_hash(const char *record_id);

bool idset_has(const struct idset *set, uint64_t hash);
/* False if it was there already. */
bool idset_add(struct idset *set, uint64_t hash);
void idset_free(struct idset *set);

#endif
