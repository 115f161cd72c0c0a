#include "agent/pmda/indom.h"
#include "support.h"

static const struct spelling_case {
    void (*append)(struct text *name, const char *original);
    const char *original;
    const char *name;
} spellings[] = {
    {name_append_id, "4711", "4711"},
    {name_append_id, "2+1", "2_1"},
    {name_append_id, "771[12]", "771_12"},
    {name_append_id, "9021[4].head-1", "9021_4.head-1"},
    {name_append_id, "7#2", "7%232"},
    {name_append_id, "cciss/c0d0", "cciss%2Fc0d0"},
    {name_append_path, "/", "/"},
    {name_append_path, "/user.slice/user@1000.service", "/user.slice/user@1000.service"},
    {name_append_path, "/system-systemd\\x2dfsck.slice", "/system-systemd-fsck.slice"},
    {name_append_path, "/a\\x2fb\\x00\\x20", "/a%2Fb%00%20"},
    {name_append_path, "/a\\x2", "/a%5Cx2"},
    {name_append_path, "/a\\", "/a%5C"},
    {name_append_path, "/a b\t\"c'\n", "/a%20b%09%22c%27%0A"},
    {name_append_path, "/[a+],*%#", "/%5Ba%2B%5D%2C%2A%25%23"},
    {name_append_path, "/\xc3\xa9\xff", "/%C3%A9%FF"},
};

START_TEST(spelling)
{
    struct text name = {0};
    spellings[_i].append(&name, spellings[_i].original);
    ck_assert(name_is_valid(name.data));
    assert_text(&name, spellings[_i].name);
}
END_TEST

static struct text name_of_long_path(int zeros, char last)
{
    struct text path = {0};
    struct text name = {0};
    text_append_format(&path, "/%0*d%c", zeros, 0, last);
    name_append_path(&name, path.data);
    text_free(&path);
    return name;
}

START_TEST(long_paths_are_cut_and_stay_distinct)
{
    struct text names[] = {name_of_long_path(MAX_BASE_NAME - 2, 'a'), name_of_long_path(3000, 'a'),
                           name_of_long_path(3000, 'b')};
    ck_assert_int_eq(names[0].data[MAX_BASE_NAME - 1], 'a');
    ck_assert_str_ne(names[1].data, names[2].data);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert_uint_eq(names[i].length, MAX_BASE_NAME);
        ck_assert(name_is_valid(names[i].data));
        text_free(&names[i]);
    }
}
END_TEST

static const struct {
    const char *name;
    size_t base_length;
    uint32_t repeat;
} repeats[] = {
    {"4711", 4, 1},         {"4711#2", 4, 2}, {"4711#2.0", 8, 1},
    {"4711#2.0#13", 8, 13}, {"4711#", 5, 1},  {"7#4294967296", 12, 1},
};

START_TEST(repeat_suffix)
{
    uint32_t repeat = 0;
    ck_assert_uint_eq(name_split_repeat(repeats[_i].name, &repeat), repeats[_i].base_length);
    ck_assert_uint_eq(repeat, repeats[_i].repeat);
}
END_TEST

static const char *const invalid_names[] = {"", "#2", "a b", "a\"", "a[1]", "a\n", "\xff"};

START_TEST(invalid_name)
{
    ck_assert(!name_is_valid(invalid_names[_i]));
}
END_TEST

SUITE(names)
{
    ADD_TABLE(tests, spelling, spellings);
    tcase_add_test(tests, long_paths_are_cut_and_stay_distinct);
    ADD_TABLE(tests, repeat_suffix, repeats);
    ADD_TABLE(tests, invalid_name, invalid_names);
}
