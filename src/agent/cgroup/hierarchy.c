#include "agent/cgroup/hierarchy.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"
#include "common/text.h"

#include <libcgroup.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

enum { MAX_WORDS = 24 };

bool cgroup_list_has(const char *list, const char *word)
{
    while (*list != '\0') {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += list[length] != '\0' ? length + 1 : length;
    }
    return false;
}

bool cgroup_path_within(const char *path, const char *ancestor)
{
    return scan_literal(&path, ancestor) && (*path == '\0' || *path == '/');
}

/* The kernel writes a space in a path as \040. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in != '\0'; out++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return path;
}

static void replace(char **string, const char *value)
{
    free(*string);
    *string = alloc_string(value);
}

static void set_controllers(struct cgroup_mount *mount, char *options)
{
    static const char known[] = "blkio,cpu,cpuacct,cpuset,debug,devices,dmem,freezer,hugetlb,"
                                "memory,misc,net_cls,net_prio,perf_event,pids,rdma";
    struct text list = {0};
    for (char *rest = options; rest != NULL && !mount->unified;) {
        const char *option = strsep(&rest, ",");
        if (cgroup_list_has(known, option) || strncmp(option, "name=", 5) == 0)
            text_append_format(&list, "%s%s", list.length > 0 ? "," : "", option);
    }
    replace(&mount->controllers, text_string(&list));
    text_free(&list);
}

static dev_t parse_device(const char *text)
{
    uint32_t major = 0;
    uint32_t minor = 0;
    if (scan_number32(&text, &major) && scan_literal(&text, ":") && scan_number32(&text, &minor))
        return makedev(major, minor);
    return 0;
}

static void parse_line(char *line, struct cgroup_mounts *mounts)
{
    char *words[MAX_WORDS];
    size_t count = 0;
    size_t dash = 0;
    for (char *rest = line; rest != NULL && count < MAX_WORDS; count++) {
        words[count] = strsep(&rest, " ");
        if (dash == 0 && count >= 6 && strcmp(words[count], "-") == 0)
            dash = count;
    }
    bool is_mountinfo = dash > 0;
    if (count < dash + 4)
        return;
    const char *type = words[is_mountinfo ? dash + 1 : 2];
    char *options = words[dash + 3];
    const char *point = unescape(words[is_mountinfo ? 4 : 1]);
    bool unified = strcmp(type, "cgroup2") == 0;
    if ((!unified && strcmp(type, "cgroup") != 0) || point[0] != '/')
        return;

    struct cgroup_mount *mount = cgroup_mounts_at(mounts, point);
    const char *subtree = is_mountinfo ? unescape(words[3]) : "/";
    /* "/.." is a mount made outside our cgroup namespace: it shows more than our root. */
    bool whole = subtree[0] != '/' || subtree[1] == '\0' || cgroup_path_within(subtree, "/..");
    replace(&mount->subtree, whole ? "" : subtree);
    mount->device = is_mountinfo ? parse_device(words[2]) : 0;
    mount->unified = unified;
    mount->local_events = cgroup_list_has(options, "memory_localevents");
    set_controllers(mount, options);
}

void cgroup_mounts_parse(const char *table, struct cgroup_mounts *mounts)
{
    char *copy = alloc_string(table);
    for (char *rest = copy; rest != NULL;)
        parse_line(strsep(&rest, "\n"), mounts);
    free(copy);
}

struct cgroup_mount *cgroup_mounts_at(struct cgroup_mounts *mounts, const char *point)
{
    for (size_t i = 0; i < mounts->count; i++) {
        if (strcmp(mounts->items[i].point, point) == 0)
            return &mounts->items[i];
    }
    mounts->items =
        alloc_room(mounts->items, &mounts->capacity, mounts->count + 1, sizeof *mounts->items);
    struct cgroup_mount *mount = &mounts->items[mounts->count++];
    *mount = (struct cgroup_mount){
        .point = alloc_string(point), .subtree = alloc_string(""), .controllers = alloc_string("")};
    return mount;
}

void cgroup_mounts_free(struct cgroup_mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].point);
        free(mounts->items[i].subtree);
        free(mounts->items[i].controllers);
    }
    free(mounts->items);
    *mounts = (struct cgroup_mounts){0};
}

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
    if (mount->unified || cgroup_list_has(mount->controllers, found->name))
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

/* The one use of libcgroup, through calls that are the same from 0.41 to 3. */
/* Marks the mounts where it finds the live host's controllers, and adds any that are missing. */
static void libcgroup_find_controllers(struct cgroup_mounts *mounts)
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
        if (name == NULL || cgroup_list_has(hierarchy->controllers, name))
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
