/* Applies inotify events to the tree. */
#ifndef WATCH_EVENTS_H
#define WATCH_EVENTS_H

#include "watch/tree.h"

/* Handles one short batch, so that the caller can act on it soon. False if there was none. */
bool watch_handle_events(struct watch_tree *tree);

/* Each batch takes at least half of WATCH_BATCH_BYTES of these, or all. */
size_t watch_queued_bytes(const struct watch_tree *tree);

enum { WATCH_BATCH_BYTES = 2048 };

#endif
