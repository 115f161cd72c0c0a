/* Every cgroup on the host, as one tree of paths over all hierarchies, kept current by inotify. */
#ifndef AGENT_WATCH_WATCH_H
#define AGENT_WATCH_WATCH_H

#include "agent/cgroup/cgroup.h"
#include "common/clock.h"

#include <sys/queue.h>

enum {
    WATCH_MAX_DEPTH = 32,
    WATCH_MAX_PATH = 3072,
    WATCH_MAX_PER_USER = 10000,
    WATCH_MAX_OF_ROOT = 200000,
    WATCH_MAX_EVENTS_PER_SECOND = 4096,
};

struct watch_policy {
    bool structural;    /* no limit applies, and it takes the watch of one that is not */
    bool user_writable; /* muted if it floods us with events; polled seldom when unwatched */
    bool report_writes; /* report writes, which move processes in and set limits */
};

/* Where report_writes holds: not on v1's memory, where anyone may write to cgroup.event_control. */
static inline hierarchy_set watch_reports_writes(const struct hierarchies *hierarchies)
{
    hierarchy_set wanted = hierarchies->with[CONTROLLER_CPU] |
                           hierarchies->with[CONTROLLER_CPUACCT] |
                           hierarchies->with[CONTROLLER_FREEZER];
    return hierarchies->unified | (wanted & ~hierarchies->with[CONTROLLER_MEMORY]);
}

struct watch_node {
    struct cgroup cgroup;
    const char *name;
    struct watch_node *parent;
    TAILQ_HEAD(watch_children, watch_node) children; /* oldest first */
    TAILQ_ENTRY(watch_node) sibling;
    int64_t created_ns; /* wall clock, as the directories tell it */
    struct watch_policy policy;

    /* The rest is private to watch/. */
    bool on_mount_path; /* at or above a mount's top, so it stays with no directory */
    bool over_quota;    /* a child was refused for want of room */
    bool error_logged;
    bool polled;
    uint8_t depth;
    hierarchy_set watched;
    struct event_rate rate;
    void *children_by_name;
    struct watch_quota *quota;
    LIST_HEAD(, watch) watches;
    LIST_ENTRY(watch_node) polled_link;
};

/* A callback must not change the tree. */
struct watch_callbacks {
    size_t node_size; /* a node is the first member of the caller's own zeroed structure */
    struct watch_policy (*get_policy)(void *context, const struct watch_node *parent,
                                      const char *name, bool by_root);
    void (*node_added)(void *context, struct watch_node *node, bool by_root);
    void (*directory_added)(void *context, struct watch_node *node, size_t hierarchy);
    void (*directory_removed)(void *context, struct watch_node *node, size_t hierarchy);
    void (*node_removed)(void *context, struct watch_node *node);
    void (*file_changed)(void *context, struct watch_node *node, size_t hierarchy,
                         const char *name);
};

struct watch_tree {
    const struct hierarchies *hierarchies;
    const struct watch_callbacks *callbacks;
    void *context;
    struct watch_node *root;
    int events_fd;        /* negative if inotify is refused; everything is then polled */
    bool is_denied;       /* a security policy forbids watches, and no more are asked for */
    bool in_create_event; /* what is being added was announced by an event, not found by a scan */
    uint64_t gaps;        /* grows whenever a structural directory may have come and gone unseen */
    uint64_t vanished;    /* structural directories that went before we could see what they held */
    size_t node_count;
    size_t watch_count;
    size_t watch_limit; /* the kernel's, plus one; 0 until it is read */

    void *watches_by_descriptor;
    void *quotas_by_owner;
    LIST_HEAD(, watch) evictable_watches;
    LIST_HEAD(watch_polled, watch_node) polled_nodes;
};

/* Starts with a root that has no directory: watch_rescan finds the rest. */
void watch_tree_init(struct watch_tree *tree, const struct hierarchies *hierarchies,
                     const struct watch_callbacks *callbacks, void *context);
void watch_tree_free(struct watch_tree *tree);

struct watch_node *watch_child(const struct watch_node *parent, const char *name);

/* Steps through a subtree, parents first, and ends with null. */
struct watch_node *watch_next(const struct watch_node *node, const struct watch_node *top);

/* The node at a mount's top, made with its ancestors if need be. */
struct watch_node *watch_add_mount_path(struct watch_tree *tree, const char *path);

/* Brings the tree in line with the directories, where no event says what has changed. */

/* Everything, in every mounted hierarchy. */
void watch_rescan(struct watch_tree *tree);

/* The directories that have no watch. Those that users can write only if `users_too`. */
void watch_poll(struct watch_tree *tree, bool users_too);

/* Whether each mount's top is still the directory that we know, as no watch would tell us. */
bool watch_mount_roots_are_current(struct watch_tree *tree);

/* Lets go of a hierarchy that is no longer mounted. */
void watch_remove_hierarchy(struct watch_tree *tree, size_t hierarchy);

/* Applies inotify events to the tree. */

/* Handles one short batch, so that the caller can act on it soon. False if there was none. */
bool watch_handle_events(struct watch_tree *tree);

/* Each batch takes at least half of WATCH_BATCH_BYTES of these, or all. */
size_t watch_queued_bytes(const struct watch_tree *tree);

enum { WATCH_BATCH_BYTES = 2048 };

/* The inotify watches on a node's directories and files. */

struct watch {
    struct watch_node *node;
    const char *file; /* null for the directory */
    int descriptor;
    uint8_t hierarchy;
    bool evictable;
    LIST_ENTRY(watch) node_link;
    LIST_ENTRY(watch) evictable_link;
};

/*
 * The kernel announces a change to cgroup.events only while something holds its inode, as this
 * does.
 */
void watches_add_file(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                      const char *static_name);
/* A watch that only saves reads, and so is refused unless the kernel has many to spare. */
bool watches_add_spare(struct watch_tree *tree, struct watch_node *node, size_t hierarchy,
                       const char *static_name);

#endif
