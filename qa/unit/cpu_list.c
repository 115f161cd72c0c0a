#include "agent/cgroup/cpus.h"
#include "support.h"

static const struct {
    const char *list;
    uint32_t count;
} lists[] = {
    {"0", 1},    {"0-3,64-67\n", 8}, {"1,3,5", 3},        {"2-2", 1},     {"0-16383", 16384},
    {"", 0},     {"\n", 0},          {"3-0", 0},          {"0-3,2-5", 0}, {"1,1", 0},
    {"0,", 0},   {",0", 0},          {"0-", 0},           {"-1", 0},      {"0 1", 0},
    {"0-3x", 0}, {"0-16384", 0},     {"0-4294967296", 0},
};

START_TEST(count)
{
    ck_assert_uint_eq(cpu_list_count(lists[_i].list), lists[_i].count);
}
END_TEST

START_TEST(membership)
{
    struct text members = {0};
    for (uint32_t cpu = 0; cpu < 100; cpu++) {
        if (cpu_list_has("1-3,7,64-65\n", cpu))
            text_append_format(&members, "%u ", cpu);
    }
    assert_text(&members, "1 2 3 7 64 65 ");
}
END_TEST

SUITE(cpu_list)
{
    ADD_TABLE(tests, count, lists);
    tcase_add_test(tests, membership);
}
