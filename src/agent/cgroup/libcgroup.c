/* The one use of libcgroup, through calls that are the same from 0.41 to 3. */
#include "agent/cgroup/libcgroup.h"

#include "common/alloc.h"
#include "common/text.h"

#include <libcgroup.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

static void add_controller(struct cgroup_mounts *mounts, const struct cgroup_mount_point *found)
{
    /* Before 3.0 the library cannot say which version a mount is. */
    struct statfs filesystem;
    if (statfs(found->path, &filesystem) != 0 ||
        (filesystem.f_type != CGROUP_SUPER_MAGIC && filesystem.f_type != CGROUP2_SUPER_MAGIC))
        return;

    struct cgroup_mount *mount = cgroup_mounts_at(mounts, found->path);
    mount->preferred = true;
    mount->unified = filesystem.f_type == CGROUP2_SUPER_MAGIC;
    if (mount->unified || text_list_has(mount->controllers, found->name))
        return;
    char *known = mount->controllers;
    mount->controllers = alloc_format("%s%s%s", known, known[0] != '\0' ? "," : "", found->name);
    free(known);
}

static void ignore_message(void *context, int level, const char *format, va_list arguments)
{
    (void)context, (void)level, (void)format, (void)arguments;
}

static uint64_t fingerprint(const struct cgroup_mounts *mounts)
{
    struct text all = {0};
    for (size_t i = 0; i < mounts->count; i++)
        text_append_format(&all, "%s %s %ju\n", mounts->items[i].point,
                           mounts->items[i].controllers, (uintmax_t)mounts->items[i].device);
    uint64_t hash = text_hash(text_string(&all));
    text_free(&all);
    return hash;
}

/*
 * Has the library read the mount table, but only if a cgroup mount has changed: each time, 3.x
 * loses 4 KiB for a v2 mount without controllers, and other mounts come and go with every job.
 */
static bool is_initialised_for(const struct cgroup_mounts *mounts)
{
    static bool tried;
    static bool succeeded;
    static uint64_t known;
    uint64_t current = fingerprint(mounts);
    if (!tried || current != known) {
        /* Its own logger writes to standard output, which is the agent's pipe to pmcd. */
        cgroup_set_logger(ignore_message, CGROUP_LOG_ERROR, NULL);
        succeeded = cgroup_init() == 0;
        tried = true;
        known = current;
    }
    return succeeded;
}

void libcgroup_find_controllers(struct cgroup_mounts *mounts)
{
    /* 0.41 fails on every pure v2 host, which the mount table then describes alone. */
    if (!is_initialised_for(mounts))
        return;

    void *cursor = NULL;
    struct cgroup_mount_point found;
    for (int status = cgroup_get_controller_begin(&cursor, &found); status == 0;
         status = cgroup_get_controller_next(&cursor, &found))
        add_controller(mounts, &found);
    cgroup_get_controller_end(&cursor);
}
