/* Turns changes of the tree into the births and deaths of runs, and into work on the agenda. */
#ifndef TRACKER_HOOKS_H
#define TRACKER_HOOKS_H

#include "watch/tree.h"

/* Their context is the tracker. */
extern const struct watch_callbacks tree_event_callbacks;

#endif
