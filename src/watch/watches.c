#include "watch/watches.h"

#include "common/index.h"
#include "common/log.h"
#include "common/tally.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/inotify.h>

static int compare_descriptors(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct watch *)left)->descriptor,
                       ((const struct watch *)right)->descriptor);
}

struct watch *watches_find(const struct watch_tree *tree, int descriptor)
{
    return index_find(&tree->watches_by_descriptor, &(struct watch){.descriptor = descriptor},
                      compare_descriptors);
}

void watches_set_polled(struct watch_tree *tree, struct watch_node *node, bool polled)
{
    if (polled && !node->polled)
        LIST_INSERT_HEAD(&tree->polled_nodes, node, polled_link);
    if (!polled && node->polled)
        LIST_REMOVE(node, polled_link);
    node->polled = polled;
}

/* cgroupfs sends no IN_IGNORED for a removed directory, so every watch must be removed by hand. */
static void remove_watch(struct watch_tree *tree, struct watch *watch)
{
    if (tree->events_fd >= 0)
        inotify_rm_watch(tree->events_fd, watch->descriptor);
    index_remove(&tree->watches_by_descriptor, watch, compare_descriptors);
    LIST_REMOVE(watch, node_link);
    if (watch->evictable)
        LIST_REMOVE(watch, evictable_link);
    if (watch->file == NULL)
        watch->node->watched &= ~hierarchy_bit(watch->hierarchy);
    tree->watch_count--;
    free(watch);
}

void fall_back_to_polling(struct watch_tree *tree, struct watch *watch)
{
    watches_set_polled(tree, watch->node, true);
    remove_watch(tree, watch);
}

void watches_remove(struct watch_tree *tree, struct watch_node *node, hierarchy_set hierarchies)
{
    for (struct watch *watch = LIST_FIRST(&node->watches), *next = NULL; watch != NULL;
         watch = next) {
        next = LIST_NEXT(watch, node_link);
        if ((hierarchies & hierarchy_bit(watch->hierarchy)) != 0)
            remove_watch(tree, watch);
    }
}

static int add_inotify_watch(struct watch_tree *tree, const char *location, uint32_t mask,
                             bool structural)
{
    int descriptor = inotify_add_watch(tree->events_fd, location, mask);
    if (descriptor >= 0 || errno != ENOSPC)
        return descriptor;
    if (stats_add(STATS_LIMIT_WATCHES, 1) == 1)
        log_message("out of inotify watches: polling the rest, which can miss short steps; raise "
                    "fs.inotify.max_user_watches");
    if (!structural || LIST_EMPTY(&tree->evictable_watches))
        return -1;
    fall_back_to_polling(tree, LIST_FIRST(&tree->evictable_watches));
    return inotify_add_watch(tree->events_fd, location, mask);
}

static bool add_watch(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                      const char *file, uint32_t mask)
{
    char location[PATH_MAX];
    if (tree->events_fd < 0 ||
        !cgroup_file_path(&tree->hierarchies->items[hierarchy], node->cgroup.path, file, location))
        return false;
    int descriptor = add_inotify_watch(tree, location, mask, node->policy.structural);
    /* A renamed v1 directory keeps its watch until we hear that its old name has gone. */
    if (descriptor < 0 || watches_find(tree, descriptor) != NULL)
        return false;

    struct watch *watch = alloc_zeroed(1, sizeof *watch);
    watch->node = node;
    watch->file = file;
    watch->descriptor = descriptor;
    watch->hierarchy = (uint8_t)hierarchy;
    watch->evictable = !node->policy.structural && !node->on_mount_path;
    LIST_INSERT_HEAD(&node->watches, watch, node_link);
    if (watch->evictable)
        LIST_INSERT_HEAD(&tree->evictable_watches, watch, evictable_link);
    index_add(&tree->watches_by_descriptor, watch, compare_descriptors);
    tree->watch_count++;
    return true;
}

void watches_add_directory(struct watch_tree *tree, struct watch_node *node, size_t hierarchy)
{
    const struct hierarchies *hierarchies = tree->hierarchies;
    hierarchy_set bit = hierarchy_bit(hierarchy);
    if ((node->watched & bit) != 0)
        return;

    uint32_t mask = IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR;
    if (!hierarchies->items[hierarchy].live ||
        (node->policy.report_writes && (watch_reports_writes(hierarchies) & bit) != 0))
        mask |= IN_CLOSE_WRITE;

    if (add_watch(tree, node, hierarchy, NULL, mask))
        node->watched |= bit;
    else
        watches_set_polled(tree, node, true);
}

void watches_add_file(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                      const char *static_name)
{
    add_watch(tree, node, hierarchy, static_name, IN_MODIFY);
}
