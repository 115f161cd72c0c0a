#include "agent/cgroup/mounts.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

enum { MAX_WORDS = 24 };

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
        if (text_list_has(known, option) || strncmp(option, "name=", 5) == 0)
            text_list_add(&list, option);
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
    if (strcmp(type, "proc") == 0 && strcmp(point, "/proc") == 0)
        mounts->proc_hides_pids = strstr(options, "hidepid=") != NULL;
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
    mount->local_events = text_list_has(options, "memory_localevents");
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
