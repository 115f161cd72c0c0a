/* The agent's registry and journal, over cgroups that exist only in memory. */
#ifndef FUZZ_NODE_H
#define FUZZ_NODE_H

#include "fuzz.h"

#include "common/config.h"

#define NODE_JOURNAL "config/pmda/471.ids"

/* Empties the scratch folder, where the journal is kept. Its boot id is "". */
void node_prepare(void);

/*
 * Starts an agent on these paths, one to a line, and checks its instances; then does it again, and
 * checks that they are the same. After a "!", the directories that a line adds are not root's.
 */
void node_start_twice(const struct config *config, struct input paths);

#endif
