#include "watch/tree.h"

#include "common/clock.h"
#include "common/index.h"
#include "common/log.h"
#include "common/tally.h"
#include "watch/watches.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Limits are per owner, so that one user's excess never costs another anything. */
struct watch_quota {
    uid_t owner; /* 0 also for the owner of a captured tree */
    uint32_t nodes;
    struct event_rate rate;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct watch_node *)left)->name,
                  ((const struct watch_node *)right)->name);
}

static int compare_owners(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct watch_quota *)left)->owner,
                       ((const struct watch_quota *)right)->owner);
}

static struct watch_node *new_node(struct watch_tree *tree, struct watch_node *parent,
                                   const char *name, struct watch_policy policy, bool by_root)
{
    struct watch_node *node = alloc_zeroed(1, tree->callbacks->node_size);
    node->cgroup.path =
        parent != NULL ? alloc_format("%s/%s", parent->cgroup.path, name) : alloc_string("");
    node->name = node->cgroup.path + strlen(node->cgroup.path) - strlen(name);
    node->parent = parent;
    node->policy = policy;
    node->created_ns = clock_wall();
    TAILQ_INIT(&node->children);
    if (parent != NULL) {
        node->depth = (uint8_t)(parent->depth + 1);
        TAILQ_INSERT_TAIL(&parent->children, node, sibling);
        index_add(&parent->children_by_name, node, compare_names);
    }
    tree->node_count++;
    tree->callbacks->node_added(tree->context, node, by_root);
    return node;
}

static void free_node(struct watch_tree *tree, struct watch_node *node)
{
    tree->callbacks->node_removed(tree->context, node);
    watches_remove(tree, node, UINT32_MAX);
    watches_set_polled(tree, node, false);
    if (node->parent != NULL) {
        TAILQ_REMOVE(&node->parent->children, node, sibling);
        index_remove(&node->parent->children_by_name, node, compare_names);
    }
    if (node->quota != NULL)
        node->quota->nodes--;
    tree->node_count--;
    free(node->cgroup.identities);
    free(node->cgroup.path);
    free(node);
}

void watch_tree_init(struct watch_tree *tree, const struct hierarchies *hierarchies,
                     const struct watch_callbacks *callbacks, void *context)
{
    *tree =
        (struct watch_tree){.hierarchies = hierarchies, .callbacks = callbacks, .context = context};
    tree->events_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (tree->events_fd < 0)
        log_message("no inotify (%s): polling instead, which can miss short steps; raise "
                    "fs.inotify.max_user_instances",
                    strerror(errno));
    tree->root = new_node(tree, NULL, "", (struct watch_policy){.report_writes = true}, true);
    tree->root->on_mount_path = true;
}

static void free_subtree(struct watch_tree *tree, struct watch_node *node)
{
    for (struct watch_node *child = TAILQ_FIRST(&node->children), *next = NULL; child != NULL;
         child = next) {
        next = TAILQ_NEXT(child, sibling);
        free_subtree(tree, child);
    }
    free_node(tree, node);
}

void watch_tree_free(struct watch_tree *tree)
{
    if (tree->events_fd >= 0)
        close(tree->events_fd);
    tree->events_fd = -1;
    free_subtree(tree, tree->root);
    tdestroy(tree->quotas_by_owner, free);
}

struct watch_node *watch_child(const struct watch_node *parent, const char *name)
{
    return index_find(&parent->children_by_name, &(struct watch_node){.name = name}, compare_names);
}

struct watch_node *watch_next(const struct watch_node *node, const struct watch_node *top)
{
    if (!TAILQ_EMPTY(&node->children))
        return TAILQ_FIRST(&node->children);
    while (node != top && TAILQ_NEXT(node, sibling) == NULL)
        node = node->parent;
    return node != top ? TAILQ_NEXT(node, sibling) : NULL;
}

struct watch_node *watch_add_mount_path(struct watch_tree *tree, const char *path)
{
    struct watch_node *node = tree->root;
    char *copy = alloc_string(path);
    for (char *rest = copy; rest != NULL;) {
        const char *name = strsep(&rest, "/");
        if (name[0] == '\0')
            continue;
        struct watch_node *child = watch_child(node, name);
        node = child != NULL
                   ? child
                   : new_node(tree, node, name,
                              tree->callbacks->get_policy(tree->context, node, name, true), true);
        node->on_mount_path = true;
    }
    free(copy);
    return node;
}

static struct watch_quota *quota_of(struct watch_tree *tree, uid_t owner)
{
    struct watch_quota *quota =
        index_find(&tree->quotas_by_owner, &(struct watch_quota){.owner = owner}, compare_owners);
    if (quota == NULL) {
        quota = alloc_zeroed(1, sizeof *quota);
        quota->owner = owner;
        index_add(&tree->quotas_by_owner, quota, compare_owners);
    }
    return quota;
}

static void report_skipped(struct watch_node *parent, enum stats_counter stat_id,
                           const char *reason)
{
    stats_add(stat_id, 1);
    if (!parent->error_logged)
        log_message("cgroups beneath %s are left out: %s", cgroup_display_path(&parent->cgroup),
                    reason);
    parent->error_logged = true;
}

struct watch_node *watch_add_child(struct watch_tree *tree, struct watch_node *parent,
                                   size_t hierarchy, const char *name,
                                   const struct cgroup_status *status)
{
    bool by_root =
        status != NULL && hierarchy_trusts(&tree->hierarchies->items[hierarchy], status->owner);
    struct watch_policy policy = tree->callbacks->get_policy(tree->context, parent, name, by_root);
    if (policy.structural)
        return new_node(tree, parent, name, policy, by_root);
    if (status == NULL)
        return NULL;

    if (parent->depth >= WATCH_MAX_DEPTH ||
        strlen(parent->cgroup.path) + strlen(name) >= WATCH_MAX_PATH) {
        report_skipped(parent, STATS_LIMIT_DEPTH, "they lie too deep");
        return NULL;
    }
    struct watch_quota *quota = quota_of(tree, by_root ? 0 : status->owner);
    if (quota->nodes >= (by_root ? WATCH_MAX_OF_ROOT : WATCH_MAX_PER_USER)) {
        report_skipped(parent, STATS_LIMIT_CGROUPS, "their owner has too many");
        parent->over_quota = true;
        watches_set_polled(tree, parent, true);
        return NULL;
    }
    struct watch_node *node = new_node(tree, parent, name, policy, by_root);
    node->quota = quota;
    quota->nodes++;
    return node;
}

void watch_add_directory(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                         const struct cgroup_status *status)
{
    cgroup_add_directory(&node->cgroup, hierarchy, status != NULL ? status->identity : 0);
    if (status != NULL && status->created_ns < node->created_ns)
        node->created_ns = status->created_ns;
    tree->callbacks->directory_added(tree->context, node, hierarchy);
}

bool watch_remove_directory(struct watch_tree *tree, struct watch_node *node, size_t hierarchy)
{
    for (struct watch_node *child = TAILQ_FIRST(&node->children), *next = NULL; child != NULL;
         child = next) {
        next = TAILQ_NEXT(child, sibling);
        if ((child->cgroup.present & hierarchy_bit(hierarchy)) != 0)
            watch_remove_directory(tree, child, hierarchy);
    }
    watches_remove(tree, node, hierarchy_bit(hierarchy));
    cgroup_remove_directory(&node->cgroup, hierarchy);
    tree->callbacks->directory_removed(tree->context, node, hierarchy);
    if (node->cgroup.present != 0 || node->on_mount_path)
        return true;
    free_subtree(tree, node);
    return false;
}

bool watch_is_flooding(struct watch_node *node)
{
    bool shared = node->quota != NULL && node->quota->owner != 0;
    return event_rate_exceeds(shared ? &node->quota->rate : &node->rate,
                              WATCH_MAX_EVENTS_PER_SECOND);
}
