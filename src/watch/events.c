#include "watch/events.h"

#include "common/log.h"
#include "common/tally.h"
#include "watch/rescan.h"
#include "watch/watches.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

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
