/* Writes the registry's instances into its journal. */
#ifndef PMDA_RECORDS_H
#define PMDA_RECORDS_H

#include "pmda/registry.h"

void records_add_listing(struct registry *registry, const struct instance *instance);
void records_add_key(struct registry *registry, const struct instance *instance, uint64_t key);
void records_add_memo(struct registry *registry, const struct instance *instance);

/* Records a ceiling with `room` for new ids. False if the record could not be written. */
bool records_rewrite(struct registry *registry, int32_t highest_id, int32_t room);

/* Writes out what was added, and rewrites a journal that is long, old or failing. */
void records_tidy(struct registry *registry);

#endif
