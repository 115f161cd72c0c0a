/* Brings the tree in line with the directories, where no event says what has changed. */
#ifndef WATCH_RESCAN_H
#define WATCH_RESCAN_H

#include "watch/tree.h"

/* Everything, in every mounted hierarchy. */
void watch_rescan(struct watch_tree *tree);

/* The directories that have no watch. Those that users can write only if `users_too`. */
void watch_poll(struct watch_tree *tree, bool users_too);

/* Whether each mount's top is still the directory that we know, as no watch would tell us. */
bool watch_mount_roots_are_current(struct watch_tree *tree);

/* Lets go of a hierarchy that is no longer mounted. */
void watch_remove_hierarchy(struct watch_tree *tree, size_t hierarchy);

/* Adds a child directory that has been reported, with all beneath it. */
void watch_discover(struct watch_tree *tree, struct watch_node *parent, size_t hierarchy,
                    const char *name);

/* Removes a directory if it has gone or been replaced. Returns false if that freed the node. */
bool watch_verify(struct watch_tree *tree, struct watch_node *node, size_t hierarchy);

#endif
