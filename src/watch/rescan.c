#include "watch/rescan.h"

#include "common/file.h"
#include "common/log.h"
#include "common/tally.h"
#include "watch/watches.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

static int stat_directory(const struct watch_tree *tree, const struct watch_node *node,
                          size_t hierarchy, const char *child, struct cgroup_status *status)
{
    char location[PATH_MAX];
    const struct hierarchy *mount = &tree->hierarchies->items[hierarchy];
    if (!cgroup_file_path(mount, node->cgroup.path, child, location))
        return -ENAMETOOLONG;
    return cgroup_stat(mount, AT_FDCWD, location, status);
}

static bool has_directory(const struct watch_node *node, size_t hierarchy)
{
    return node != NULL && (node->cgroup.present & hierarchy_bit(hierarchy)) != 0;
}

static DIR *open_listing(const struct watch_tree *tree, struct watch_node *node, size_t hierarchy)
{
    char location[PATH_MAX];
    struct cgroup_status status = {0};
    if (stat_directory(tree, node, hierarchy, NULL, &status) < 0 || status.is_leaf ||
        !cgroup_file_path(&tree->hierarchies->items[hierarchy], node->cgroup.path, NULL, location))
        return NULL;
    DIR *listing = opendir(location);
    int error = errno;
    if (listing == NULL && !file_has_vanished(-error)) {
        stats_add(STATS_READ_ERRORS, 1);
        if (!node->error_logged)
            log_message("%s: %s", location, strerror(error));
        node->error_logged = true;
    }
    return listing;
}

/* The watch comes first, so that a child is either listed here or announced later. */
static void add_children(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                         bool revisit_known)
{
    watches_add_directory(tree, node, hierarchy);
    DIR *listing = open_listing(tree, node, hierarchy);
    if (listing == NULL)
        return;
    for (const struct dirent *entry = readdir(listing); entry != NULL; entry = readdir(listing)) {
        if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) ||
            strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        struct watch_node *child = watch_child(node, entry->d_name);
        if (has_directory(child, hierarchy)) {
            if (revisit_known)
                add_children(tree, child, hierarchy, true);
        } else if (child != NULL || !node->over_quota || !node->policy.user_writable) {
            watch_discover(tree, node, hierarchy, entry->d_name);
        } else if (!revisit_known) {
            break;
        }
    }
    closedir(listing);
}

void watch_discover(struct watch_tree *tree, struct watch_node *parent, size_t hierarchy,
                    const char *name)
{
    struct watch_node *child = watch_child(parent, name);
    if (has_directory(child, hierarchy))
        return;
    struct cgroup_status found = {0};
    const struct cgroup_status *status =
        stat_directory(tree, parent, hierarchy, name, &found) == 0 ? &found : NULL;
    /* A step that an event announces was real even if it has gone, and the next event ends it. */
    if (status == NULL && !tree->in_create_event)
        return;
    if (child == NULL)
        child = watch_add_child(tree, parent, hierarchy, name, status);
    if (child == NULL)
        return;
    watch_add_directory(tree, child, hierarchy, status);
    if (status != NULL)
        add_children(tree, child, hierarchy, false);
}

static bool is_current(const struct watch_tree *tree, const struct watch_node *node,
                       size_t hierarchy)
{
    struct cgroup_status status = {0};
    int error = stat_directory(tree, node, hierarchy, NULL, &status);
    if (error < 0)
        return !file_has_vanished(error);
    return status.identity == cgroup_identity(&node->cgroup, hierarchy);
}

bool watch_verify(struct watch_tree *tree, struct watch_node *node, size_t hierarchy)
{
    return !has_directory(node, hierarchy) || is_current(tree, node, hierarchy) ||
           watch_remove_directory(tree, node, hierarchy);
}

/*
 * Every hierarchy is pruned before any is scanned, so that a job which went and came back is seen
 * to end, not just to change one directory at a time.
 */
static void prune(struct watch_tree *tree, struct watch_node *node, size_t levels)
{
    for (hierarchy_set rest = node->cgroup.present & tree->hierarchies->mounted; rest != 0;
         rest &= rest - 1) {
        if (!watch_verify(tree, node, hierarchy_first(rest)))
            return;
    }
    for (struct watch_node *child = TAILQ_FIRST(&node->children), *next = NULL;
         child != NULL && levels > 0; child = next) {
        next = TAILQ_NEXT(child, sibling);
        prune(tree, child, levels - 1);
    }
}

static struct watch_node *mount_root(struct watch_tree *tree, size_t hierarchy)
{
    return watch_add_mount_path(tree, tree->hierarchies->items[hierarchy].subtree);
}

void watch_rescan(struct watch_tree *tree)
{
    stats_add(STATS_RESCANS, 1);
    tree->gaps++;
    prune(tree, tree->root, SIZE_MAX);
    for (hierarchy_set rest = tree->hierarchies->mounted; rest != 0; rest &= rest - 1) {
        size_t hierarchy = hierarchy_first(rest);
        struct watch_node *top = mount_root(tree, hierarchy);
        struct cgroup_status status = {0};
        if (!has_directory(top, hierarchy) &&
            stat_directory(tree, top, hierarchy, NULL, &status) == 0)
            watch_add_directory(tree, top, hierarchy, &status);
        if (has_directory(top, hierarchy))
            add_children(tree, top, hierarchy, true);
    }
}

bool watch_mount_roots_are_current(struct watch_tree *tree)
{
    for (hierarchy_set rest = tree->hierarchies->mounted; rest != 0; rest &= rest - 1) {
        if (!is_current(tree, mount_root(tree, hierarchy_first(rest)), hierarchy_first(rest)))
            return false;
    }
    return true;
}

void watch_remove_hierarchy(struct watch_tree *tree, size_t hierarchy)
{
    struct watch_node *top = mount_root(tree, hierarchy);
    if (has_directory(top, hierarchy))
        watch_remove_directory(tree, top, hierarchy);
}

static void poll_node(struct watch_tree *tree, struct watch_node *node)
{
    if (node->policy.structural)
        tree->gaps++;
    hierarchy_set unsure = node->over_quota ? node->cgroup.present : ~node->watched;
    /* A crowded directory that is watched has had its removals reported. */
    if ((node->cgroup.present & ~node->watched) != 0) {
        for (struct watch_node *child = TAILQ_FIRST(&node->children), *next = NULL; child != NULL;
             child = next) {
            next = TAILQ_NEXT(child, sibling);
            prune(tree, child, 0);
        }
    }
    node->over_quota = false;
    for (hierarchy_set rest = node->cgroup.present & unsure & tree->hierarchies->mounted; rest != 0;
         rest &= rest - 1)
        add_children(tree, node, hierarchy_first(rest), false);
}

void watch_poll(struct watch_tree *tree, bool users_too)
{
    /* Polling frees some nodes and enlists others, so work through a list of our own. */
    struct watch_polled todo = LIST_HEAD_INITIALIZER(todo);
    for (struct watch_node *node = LIST_FIRST(&tree->polled_nodes), *next = NULL; node != NULL;
         node = next) {
        next = LIST_NEXT(node, polled_link);
        if (users_too || !node->policy.user_writable) {
            LIST_REMOVE(node, polled_link);
            LIST_INSERT_HEAD(&todo, node, polled_link);
        }
    }
    while (!LIST_EMPTY(&todo)) {
        struct watch_node *node = LIST_FIRST(&todo);
        watches_set_polled(tree, node, false);
        poll_node(tree, node);
    }
}
