#include "agent/cgroup/hierarchy.h"
#include "support.h"

#include <sys/sysmacros.h>

static const struct table_case {
    const char *table;
    const char *mounts; /* "POINT|VERSION|CONTROLLERS|SUBTREE;" for each */
} tables[] = {
    {"34 28 0:31 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
     "/sys/fs/cgroup|2||;"},
    {"1 0 0:1 / /c/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct",
     "/c/cpu,cpuacct|1|cpu,cpuacct|;"},
    {"1 0 0:1 / /c rw shared:1 master:2 unbindable - cgroup none rw,blkio,memory,clone_children\n",
     "/c|1|blkio,memory|;"},
    {"1 0 0:1 / /c rw - cgroup cgroup rw,xattr,release_agent=/lib/cpu,name=systemd\n",
     "/c|1|name=systemd|;"},
    {"1 0 0:1 /a\\040b /my\\040c\\134 rw - cgroup cgroup rw,pids\n", "/my c\\|1|pids|/a b;"},
    {"1 0 0:1 /../.. /c rw - cgroup2 cgroup2 rw\n", "/c|2||;"},
    {"1 0 0:1 /..data /c rw - cgroup2 cgroup2 rw\n", "/c|2||/..data;"},
    {"1 0 0:1 / /c rw - cgroup  rw,memory\n", "/c|1|memory|;"},
    {"1 0 0:1 / /c rw - cgroup cgroup rw,cpu\n2 0 0:2 / /c rw - cgroup2 cgroup2 rw\n", "/c|2||;"},
    {"cgroup /cgroup/memory cgroup rw,relatime,memory 0 0\nnone /u cgroup2 rw 0 0\n",
     "/cgroup/memory|1|memory|;/u|2||;"},
    {"1 0 0:1 / /sys/fs/cgroup rw - tmpfs cgroup rw,mode=755\ncgroup /c tmpfs rw 0 0\n", ""},
    {"1 0 0:1 / /c rw - cgroup2\n\n- - -\n1 0 0:1 / c rw - cgroup2 cgroup2 rw\n", ""},
    {"nonsense\n1 0 0:1 / /c\\04 rw - cgroup2 cgroup2 rw\n", "/c\\04|2||;"},
    {"", ""},
};

START_TEST(mount_table)
{
    struct cgroup_mounts mounts = {0};
    struct text found = {0};
    cgroup_mounts_parse(tables[_i].table, &mounts);
    for (size_t i = 0; i < mounts.count; i++) {
        const struct cgroup_mount *mount = &mounts.items[i];
        text_append_format(&found, "%s|%d|%s|%s;", mount->point, mount->unified ? 2 : 1,
                           mount->controllers, mount->subtree);
    }
    assert_text(&found, tables[_i].mounts);
    cgroup_mounts_free(&mounts);
}
END_TEST

START_TEST(device_and_local_events)
{
    struct cgroup_mounts mounts = {0};
    cgroup_mounts_parse("1 0 0:300 / /a rw - cgroup2 cgroup2 rw,memory_localevents\n"
                        "cgroup2 /b cgroup2 rw,memory_recursiveprot 0 0\n",
                        &mounts);
    ck_assert_uint_eq(cgroup_mounts_at(&mounts, "/a")->device, makedev(0, 300));
    ck_assert(cgroup_mounts_at(&mounts, "/a")->local_events);
    ck_assert_uint_eq(cgroup_mounts_at(&mounts, "/b")->device, 0);
    ck_assert(!cgroup_mounts_at(&mounts, "/b")->local_events);
    cgroup_mounts_free(&mounts);
}
END_TEST

static const struct relation_case {
    bool (*holds)(const char *left, const char *right);
    const char *left;
    const char *right;
    bool expected;
} relations[] = {
    {text_list_has, "cpuset,cpu", "cpu", true},
    {text_list_has, "cpu io\n", "io", true},
    {text_list_has, "cpuset,cpuacct", "cpu", false},
    {text_list_has, "cpu", "cpuset", false},
    {text_list_has, "", "cpu", false},
    {cgroup_path_within, "/a/b", "/a", true},
    {cgroup_path_within, "/a", "/a", true},
    {cgroup_path_within, "/a", "", true},
    {cgroup_path_within, "/ab", "/a", false},
    {cgroup_path_within, "", "/a", false},
};

START_TEST(whole_words)
{
    const struct relation_case *row = &relations[_i];
    ck_assert_int_eq(row->holds(row->left, row->right), row->expected);
}
END_TEST

SUITE(mounts)
{
    ADD_TABLE(tests, mount_table, tables);
    tcase_add_test(tests, device_and_local_events);
    ADD_TABLE(tests, whole_words, relations);
}
