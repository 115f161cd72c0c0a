/* The inotify watches on a node's directories and files. */
#ifndef WATCH_WATCHES_H
#define WATCH_WATCHES_H

#include "watch/tree.h"

struct watch {
    struct watch_node *node;
    const char *file; /* null for the directory */
    int descriptor;
    uint8_t hierarchy;
    bool evictable;
    LIST_ENTRY(watch) node_link;
    LIST_ENTRY(watch) evictable_link;
};

/* A directory that cannot be watched is polled. */
void watches_add_directory(struct watch_tree *tree, struct watch_node *node, size_t hierarchy);

/* The kernel announces a change to cgroup.events only while something holds its inode, as this
 * does. */
void watches_add_file(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                      const char *static_name);

void watches_remove(struct watch_tree *tree, struct watch_node *node, hierarchy_set hierarchies);

/* Drops one watch, and polls its node from now on. */
void fall_back_to_polling(struct watch_tree *tree, struct watch *watch);
struct watch *watches_find(const struct watch_tree *tree, int descriptor);
void watches_set_polled(struct watch_tree *tree, struct watch_node *node, bool polled);

#endif
