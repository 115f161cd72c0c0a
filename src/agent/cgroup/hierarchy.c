#include "agent/cgroup/hierarchy.h"

#include "agent/cgroup/libcgroup.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { MAX_TABLE_BYTES = 64 * 1024 * 1024 };

static const struct {
    const char *v1;
    const char *v2; /* null: every v2 cgroup has it */
} controller_names[CONTROLLER_COUNT] = {
    [CONTROLLER_CPUACCT] = {"cpuacct", NULL},   [CONTROLLER_CPU] = {"cpu", "cpu"},
    [CONTROLLER_CPUSET] = {"cpuset", "cpuset"}, [CONTROLLER_MEMORY] = {"memory", "memory"},
    [CONTROLLER_IO] = {"blkio", "io"},          [CONTROLLER_PIDS] = {"pids", "pids"},
    [CONTROLLER_FREEZER] = {"freezer", NULL},
};

static int read_under(const char *directory, const char *name, struct text *content)
{
    char *path = alloc_format("%s/%s", directory, name);
    int status = file_read(path, MAX_TABLE_BYTES, content);
    free(path);
    return status;
}

static void find_mounts(const char *root, struct cgroup_mounts *mounts)
{
    struct text table = {0};
    if (read_under(root, "proc/self/mountinfo", &table) < 0 || table.length == 0)
        read_under(root, "proc/mounts", &table);
    cgroup_mounts_parse(text_string(&table), mounts);
    text_free(&table);
    /* libcgroup has /proc built in, so it knows nothing of another root. */
    if (root[0] == '\0')
        libcgroup_find_controllers(mounts);
}

static char *unified_controllers(const char *directory)
{
    struct text content = {0};
    bool listed = read_under(directory, "cgroup.controllers", &content) == 0;
    char *list = alloc_string(listed ? text_string(&content) : "cpuset cpu io memory pids");
    text_free(&content);
    list[strcspn(list, "\n")] = '\0';
    for (char *space = strchr(list, ' '); space != NULL; space = strchr(space, ' '))
        *space = ',';
    return list;
}

/* False if the mount cannot be reached, as when another file system covers it. */
static bool describe_mount(const struct cgroup_mount *mount, const char *root,
                           struct hierarchy *found)
{
    char *directory = alloc_format("%s%s", root, mount->point);
    struct stat status;
    struct statfs filesystem;
    bool reachable = stat(directory, &status) == 0 && S_ISDIR(status.st_mode) &&
                     statfs(directory, &filesystem) == 0;
    bool live = reachable && (filesystem.f_type == CGROUP_SUPER_MAGIC ||
                              filesystem.f_type == CGROUP2_SUPER_MAGIC);
    if (reachable && root[0] == '\0')
        reachable = live && (mount->device == 0 || mount->device == status.st_dev);
    if (!reachable) {
        TRACE(TRACE_JOBS, "mount %s: ignored, since it is missing or covered by another mount",
              mount->point);
        free(directory);
        return false;
    }
    *found = (struct hierarchy){
        .point = alloc_string(mount->point),
        .directory = directory,
        .subtree = alloc_string(mount->subtree),
        .controllers =
            mount->unified ? unified_controllers(directory) : alloc_string(mount->controllers),
        .key = text_hash(mount->controllers),
        .owner = status.st_uid,
        .unified = mount->unified,
        .local_events = mount->local_events,
        .live = live,
    };
    return true;
}

static void hierarchy_free(struct hierarchy *hierarchy)
{
    free(hierarchy->point);
    free(hierarchy->directory);
    free(hierarchy->subtree);
    free(hierarchy->controllers);
}

/* Wider mounts first, so that the ones they contain can be passed over; then libcgroup's choice. */
static int compare_mounts(const void *left, const void *right)
{
    const struct cgroup_mount *a = left;
    const struct cgroup_mount *b = right;
    if (strlen(a->subtree) != strlen(b->subtree))
        return strlen(a->subtree) < strlen(b->subtree) ? -1 : 1;
    if (a->preferred != b->preferred)
        return a->preferred ? -1 : 1;
    return strcmp(a->point, b->point);
}

static bool is_covered(const struct hierarchies *hierarchies, const struct hierarchy *found)
{
    for (hierarchy_set rest = hierarchies->mounted; rest != 0; rest &= rest - 1) {
        const struct hierarchy *other = &hierarchies->items[hierarchy_first(rest)];
        if (other->key == found->key && cgroup_path_within(found->subtree, other->subtree))
            return true;
    }
    return false;
}

static size_t slot_for(const struct hierarchies *hierarchies, const struct hierarchy *found)
{
    size_t index = 0;
    while (index < hierarchies->count &&
           (hierarchies->items[index].key != found->key ||
            strcmp(hierarchies->items[index].subtree, found->subtree) != 0))
        index++;
    return index;
}

static void index_controllers(struct hierarchies *hierarchies, size_t index)
{
    const struct hierarchy *hierarchy = &hierarchies->items[index];
    if (hierarchy->unified)
        hierarchies->unified |= hierarchy_bit(index);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const char *name = hierarchy->unified ? controller_names[i].v2 : controller_names[i].v1;
        hierarchies->with[i] &= ~hierarchy_bit(index);
        if (name == NULL || text_list_has(hierarchy->controllers, name))
            hierarchies->with[i] |= hierarchy_bit(index);
    }
}

/* Takes over `found`. Returns its bit if it is new or has moved. */
static hierarchy_set add_hierarchy(struct hierarchies *hierarchies, struct hierarchy *found)
{
    size_t index = slot_for(hierarchies, found);
    if (is_covered(hierarchies, found) || index == MAX_HIERARCHIES) {
        if (!is_covered(hierarchies, found))
            log_message("%s is left out: over %d hierarchies", found->point, MAX_HIERARCHIES);
        hierarchy_free(found);
        return 0;
    }
    bool moved = true;
    if (index < hierarchies->count) {
        moved = strcmp(hierarchies->items[index].point, found->point) != 0;
        hierarchy_free(&hierarchies->items[index]);
    } else {
        hierarchies->count++;
    }
    hierarchies->items[index] = *found;
    hierarchies->mounted |= hierarchy_bit(index);
    index_controllers(hierarchies, index);
    if (moved)
        TRACE(TRACE_JOBS, "mount %s: cgroup %s, controllers: %s", found->point,
              found->unified ? "v2" : "v1", found->controllers);
    return moved ? hierarchy_bit(index) : 0;
}

hierarchy_set hierarchies_update(struct hierarchies *hierarchies, const char *root)
{
    struct cgroup_mounts mounts = {0};
    find_mounts(root, &mounts);
    if (mounts.count > 1)
        qsort(mounts.items, mounts.count, sizeof *mounts.items, compare_mounts);

    hierarchy_set before = hierarchies->mounted;
    hierarchy_set moved = 0;
    hierarchies->mounted = 0;
    hierarchies->proc_hides_pids = mounts.proc_hides_pids;
    for (size_t i = 0; i < mounts.count; i++) {
        struct hierarchy found;
        if (describe_mount(&mounts.items[i], root, &found))
            moved |= add_hierarchy(hierarchies, &found);
    }
    cgroup_mounts_free(&mounts);
    return moved | (before ^ hierarchies->mounted);
}

void hierarchies_free(struct hierarchies *hierarchies)
{
    for (size_t i = 0; i < hierarchies->count; i++)
        hierarchy_free(&hierarchies->items[i]);
    *hierarchies = (struct hierarchies){0};
}

const char *hierarchies_mode(const struct hierarchies *hierarchies)
{
    /* A named v1 hierarchy beside v2, as old containers want, controls nothing. */
    hierarchy_set controlling = 0;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        controlling |= hierarchies->with[i] & hierarchies->mounted & ~hierarchies->unified;
    if ((hierarchies->mounted & hierarchies->unified) != 0)
        return controlling != 0 ? "hybrid" : "unified";
    return hierarchies->mounted != 0 ? "legacy" : "none";
}
