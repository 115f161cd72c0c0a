/* Writes the registry's instances into its journal. */
#ifndef PMDA_RECORDS_H
#define PMDA_RECORDS_H

#include "pmda/registry.h"

void add_instance_entries(struct registry *registry, const struct instance *instance);
void add_key_entry(struct registry *registry, const struct instance *instance, uint64_t key);
void add_counters_entry(struct registry *registry, const struct instance *instance);

/* Records a ceiling with `room` for new ids. False if the record could not be written. */
bool rewrite_journal(struct registry *registry, int32_t highest_id, int32_t room);

/* Writes out what was added, and rewrites a journal that is long, old or failing. */
void maintain_journal(struct registry *registry);

#endif
