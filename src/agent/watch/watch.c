#include "agent/watch/watch.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/index.h"
#include "common/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int compare_descriptors(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct watch *)left)->descriptor,
                       ((const struct watch *)right)->descriptor);
}

static struct watch *watches_find(const struct watch_tree *tree, int descriptor)
{
    return index_find(&tree->watches_by_descriptor, &(struct watch){.descriptor = descriptor},
                      compare_descriptors);
}

static void watches_set_polled(struct watch_tree *tree, struct watch_node *node, bool polled)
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

/* Drops one watch, and polls its node from now on. */
static void fall_back_to_polling(struct watch_tree *tree, struct watch *watch)
{
    watches_set_polled(tree, watch->node, true);
    remove_watch(tree, watch);
}

static void watches_remove(struct watch_tree *tree, struct watch_node *node,
                           hierarchy_set hierarchies)
{
    for (struct watch *watch = LIST_FIRST(&node->watches), *next = NULL; watch != NULL;
         watch = next) {
        next = LIST_NEXT(watch, node_link);
        if ((hierarchies & hierarchy_bit(watch->hierarchy)) != 0)
            remove_watch(tree, watch);
    }
}

static bool can_read(const char *location)
{
    int fd = open(location, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Returns the descriptor, or a negative errno. */
static int try_inotify_watch(struct watch_tree *tree, const char *location, uint32_t mask)
{
    if (tree->is_denied)
        return -EACCES;
    int descriptor = inotify_add_watch(tree->events_fd, location, mask);
    if (descriptor >= 0)
        return descriptor;
    int error = errno;
    /* Only a security policy refuses a watch on what can be read, and SELinux audits each try. */
    tree->is_denied = (error == EACCES || error == EPERM) && can_read(location);
    if (tree->is_denied)
        log_message("may not watch cgroups (%s): polling instead, which can miss short jobs and "
                    "steps; see pcp jobs doctor",
                    strerror(error));
    return -error;
}

static int add_inotify_watch(struct watch_tree *tree, const char *location, uint32_t mask,
                             bool structural)
{
    int descriptor = try_inotify_watch(tree, location, mask);
    if (descriptor != -ENOSPC)
        return descriptor;
    if (stats_add(STATS_LIMIT_WATCHES, 1) == 1)
        log_message("out of inotify watches: polling the rest, which can miss short steps; raise "
                    "fs.inotify.max_user_watches");
    if (!structural || LIST_EMPTY(&tree->evictable_watches))
        return -ENOSPC;
    fall_back_to_polling(tree, LIST_FIRST(&tree->evictable_watches));
    return try_inotify_watch(tree, location, mask);
}

/* Returns 0 or a negative errno. */
static int add_watch(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                     const char *file, uint32_t mask)
{
    char location[PATH_MAX];
    if (tree->events_fd < 0 ||
        !cgroup_file_path(&tree->hierarchies->items[hierarchy], node->cgroup.path, file, location))
        return -EINVAL;
    int descriptor = add_inotify_watch(tree, location, mask, node->policy.structural);
    if (descriptor < 0)
        return descriptor;
    /* A renamed v1 directory keeps its watch until we hear that its old name has gone. */
    if (watches_find(tree, descriptor) != NULL)
        return -EEXIST;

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
    return 0;
}

/* A directory that cannot be watched is polled. If it has gone, its parent's watch reports that. */
static void watches_add_directory(struct watch_tree *tree, struct watch_node *node,
                                  size_t hierarchy)
{
    const struct hierarchies *hierarchies = tree->hierarchies;
    hierarchy_set bit = hierarchy_bit(hierarchy);
    if ((node->watched & bit) != 0)
        return;

    uint32_t mask = IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR;
    if (!hierarchies->items[hierarchy].live ||
        (node->policy.report_writes && (watch_reports_writes(hierarchies) & bit) != 0))
        mask |= IN_CLOSE_WRITE;

    int status = add_watch(tree, node, hierarchy, NULL, mask);
    if (status == 0)
        node->watched |= bit;
    else if (status == -ENOENT && node->parent != NULL && (node->parent->watched & bit) != 0)
        tree->vanished += node->policy.structural ? 1 : 0;
    else
        watches_set_polled(tree, node, true);
}

void watches_add_file(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                      const char *static_name)
{
    add_watch(tree, node, hierarchy, static_name, IN_MODIFY);
}

bool watches_add_spare(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                       const char *static_name)
{
    if (tree->watch_limit == 0) {
        struct text text = {0};
        file_read("/proc/sys/fs/inotify/max_user_watches", 32, &text);
        tree->watch_limit = 1 + strtoul(text_string(&text), NULL, 10);
        text_free(&text);
    }
    return tree->watch_count < tree->watch_limit / 4 && stats_get(STATS_LIMIT_WATCHES) == 0 &&
           node->policy.structural && add_watch(tree, node, hierarchy, static_name, IN_MODIFY) == 0;
}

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

static void report_skipped(struct watch_node *parent, const char *name, enum stats_counter stat_id,
                           const char *reason)
{
    TRACE(TRACE_JOBS, "%s/%s: left out, with others: %s", parent->cgroup.path, name, reason);
    stats_add(stat_id, 1);
    if (!parent->error_logged)
        log_message("cgroups beneath %s are left out: %s", cgroup_display_path(&parent->cgroup),
                    reason);
    parent->error_logged = true;
}

/* Null if a limit refuses it. `status` is null for a directory that has already gone. */
static struct watch_node *watch_add_child(struct watch_tree *tree, struct watch_node *parent,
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
        report_skipped(parent, name, STATS_LIMIT_DEPTH, "they lie too deep");
        return NULL;
    }
    struct watch_quota *quota = quota_of(tree, by_root ? 0 : status->owner);
    if (quota->nodes >= (by_root ? WATCH_MAX_OF_ROOT : WATCH_MAX_PER_USER)) {
        report_skipped(parent, name, STATS_LIMIT_CGROUPS, "their owner has too many");
        parent->over_quota = true;
        watches_set_polled(tree, parent, true);
        return NULL;
    }
    struct watch_node *node = new_node(tree, parent, name, policy, by_root);
    node->quota = quota;
    quota->nodes++;
    return node;
}

static void watch_add_directory(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                                const struct cgroup_status *status)
{
    cgroup_add_directory(&node->cgroup, hierarchy, status != NULL ? status->identity : 0);
    if (status != NULL && status->created_ns < node->created_ns)
        node->created_ns = status->created_ns;
    tree->callbacks->directory_added(tree->context, node, hierarchy);
}

/* With all beneath it. Returns false if the node had no other directory, and is now freed. */
static bool watch_remove_directory(struct watch_tree *tree, struct watch_node *node,
                                   size_t hierarchy)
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

/* Counts an event in a user's directory, and says whether there are too many. */
static bool watch_is_flooding(struct watch_node *node)
{
    bool shared = node->quota != NULL && node->quota->owner != 0;
    return event_rate_exceeds(shared ? &node->quota->rate : &node->rate,
                              WATCH_MAX_EVENTS_PER_SECOND);
}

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
    /* What a new directory of the same name holds would go with the old one, and be found twice. */
    if (stat_directory(tree, node, hierarchy, NULL, &status) < 0 || status.is_leaf ||
        status.identity != cgroup_identity(&node->cgroup, hierarchy) ||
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

static void watch_discover(struct watch_tree *tree, struct watch_node *parent, size_t hierarchy,
                           const char *name);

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

/* Adds a child directory that has been reported, with all beneath it. */
static void watch_discover(struct watch_tree *tree, struct watch_node *parent, size_t hierarchy,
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

/* Removes a directory if it has gone or been replaced. Returns false if that freed the node. */
static bool watch_verify(struct watch_tree *tree, struct watch_node *node, size_t hierarchy)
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

static bool any_has_lost_directory(const struct watch_tree *tree, const struct watch_polled *nodes)
{
    const struct watch_node *node = NULL;
    LIST_FOREACH (node, nodes, polled_link) {
        hierarchy_set present = node->cgroup.present & tree->hierarchies->mounted;
        for (hierarchy_set rest = present; node->policy.structural && rest != 0; rest &= rest - 1) {
            if (!is_current(tree, node, hierarchy_first(rest)))
                return true;
        }
    }
    return false;
}

/*
 * Slurm makes and removes a job one v1 hierarchy at a time. If one poll saw only its first
 * directories and the next only its last, it would be taken for two jobs.
 */
static void discover_before_pruning(struct watch_tree *tree, const struct watch_polled *nodes)
{
    hierarchy_set legacy = tree->hierarchies->mounted & ~tree->hierarchies->unified;
    if (legacy == 0 || !any_has_lost_directory(tree, nodes))
        return;
    for (hierarchy_set rest = legacy; rest != 0; rest &= rest - 1) {
        struct watch_node *top = mount_root(tree, hierarchy_first(rest));
        if (has_directory(top, hierarchy_first(rest)))
            add_children(tree, top, hierarchy_first(rest), true);
    }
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
    discover_before_pruning(tree, &todo);
    while (!LIST_EMPTY(&todo)) {
        struct watch_node *node = LIST_FIRST(&todo);
        watches_set_polled(tree, node, false);
        poll_node(tree, node);
    }
}

static void handle_flood(struct watch_tree *tree, struct watch *watch)
{
    if (stats_add(STATS_LIMIT_EVENTS, 1) == 1)
        log_message("%s changes too fast to follow: polling it",
                    cgroup_display_path(&watch->node->cgroup));
    fall_back_to_polling(tree, watch);
}

static void handle_directory_event(struct watch_tree *tree, struct watch_node *node,
                                   size_t hierarchy, const struct inotify_event *event)
{
    /* Events lag, so each is checked against what is there now. A rename can replace, too. */
    struct watch_node *child = watch_child(node, event->name);
    if (child != NULL && (event->mask & IN_CREATE) == 0)
        watch_verify(tree, child, hierarchy);
    if ((event->mask & (IN_CREATE | IN_MOVED_TO)) != 0 &&
        (tree->hierarchies->mounted & hierarchy_bit(hierarchy)) != 0) {
        tree->in_create_event = true;
        watch_discover(tree, node, hierarchy, event->name);
        tree->in_create_event = false;
    }
}

static void handle_event(struct watch_tree *tree, const struct inotify_event *event)
{
    stats_add(STATS_EVENTS, 1);
    if ((event->mask & IN_Q_OVERFLOW) != 0) {
        if (stats_add(STATS_OVERFLOWS, 1) == 1)
            log_message("the inotify queue overflowed: rescanning");
        watch_rescan(tree);
        return;
    }
    struct watch *watch = watches_find(tree, event->wd);
    if (watch == NULL)
        return;

    struct watch_node *node = watch->node;
    if ((event->mask & IN_IGNORED) != 0)
        fall_back_to_polling(tree, watch);
    else if (node->policy.user_writable && watch_is_flooding(node))
        handle_flood(tree, watch);
    else if ((event->mask & IN_ISDIR) != 0 && event->len > 0)
        handle_directory_event(tree, node, watch->hierarchy, event);
    else if ((event->mask & (IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO)) != 0)
        tree->callbacks->file_changed(tree->context, node, watch->hierarchy,
                                      watch->file != NULL ? watch->file : event->name);
}

bool watch_handle_events(struct watch_tree *tree)
{
    _Alignas(struct inotify_event) char batch[WATCH_BATCH_BYTES];
    ssize_t length = read(tree->events_fd, batch, sizeof batch);
    for (size_t offset = 0; length > 0 && offset < (size_t)length;) {
        const struct inotify_event *event = (const struct inotify_event *)(void *)&batch[offset];
        handle_event(tree, event);
        offset += sizeof *event + event->len;
    }
    return length > 0;
}

size_t watch_queued_bytes(const struct watch_tree *tree)
{
    int bytes = 0;
    return ioctl(tree->events_fd, FIONREAD, &bytes) == 0 ? (size_t)bytes : 0;
}
