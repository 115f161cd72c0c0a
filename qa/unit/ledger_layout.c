#include "jobs/ledger/layout.h"
#include "jobs/ledger/sweeper.h"
#include "support.h"

#include <stdlib.h>

enum { REFUSED = -1 };

static const struct {
    const char *text;
    int64_t ms;
} times[] = {
    {"1970-01-01T00:00:00Z", 0},
    {"2026-03-01T12:34:56.789Z", 1772368496789},
    {"2026-03-01t12:34:56.7z", 1772368496700},
    {"2026-03-01T13:34:56+01:00", 1772368496000},
    {"2026-03-01T07:04:56.000000000001-05:30", 1772368496000},
    {"2024-02-29T00:00:00Z", 1709164800000},
    {"2026-02-29T00:00:00Z", REFUSED},
    {"2100-02-29T00:00:00Z", REFUSED},
    {"2026-13-01T00:00:00Z", REFUSED},
    {"2026-03-01T24:00:00Z", REFUSED},
    {"2026-03-01T12:34:56", REFUSED},
    {"2026-03-01T12:34:56.789", REFUSED},
    {"2026-03-01T12:34:56+01", REFUSED},
    {"2026-03-01T12:34:56Zx", REFUSED},
    {"2261-12-31T23:00:00Z", REFUSED},
    {"9999-01-01T00:00:00Z", REFUSED},
    {"", REFUSED},
};

START_TEST(time_in_a_record)
{
    int64_t time_ns = ledger_parse_time(times[_i].text, strlen(times[_i].text));
    ck_assert_int_eq(time_ns < 0 ? REFUSED : time_ns / MILLISECOND, times[_i].ms);
}
END_TEST

START_TEST(every_day_is_the_c_librarys)
{
    for (int32_t day = 0; day < 106000; day++) {
        time_t noon = (time_t)day * 86400 + 43200;
        struct tm parts;
        char text[32];
        size_t length = strftime(text, sizeof text, "%FT%TZ", gmtime_r(&noon, &parts));
        if (ledger_parse_time(text, length) != noon * SECOND)
            ck_abort_msg("%s is misread", text);
    }
}
END_TEST

static const struct {
    const char *id;
    const char *name;
} names[] = {
    {"4711", "4711"},      {"771[12]", "771_12"},  {"9021[4].head-1", "9021_4.head-1"},
    {"..", "%2E."},        {"a/b", "a%2Fb"},       {"-rf", "%2Drf"},
    {"a b\n", "a%20b%0A"}, {"\xc3\xa9", "%C3%A9"}, {"", "%00"},
};

START_TEST(name_in_a_path)
{
    char *name = ledger_name(names[_i].id);
    ck_assert_str_eq(name, names[_i].name);
    free(name);
}
END_TEST

START_TEST(paths_go_by_utc)
{
    char *archive = ledger_archive("771[12]", "n1.example", 1772409599009 * MILLISECOND);
    char *file = ledger_file("/c", ledger_day_of(1772409600 * SECOND), "n1.example");
    ck_assert_str_eq(archive, "2026/03/01/771_12/n1.example/20260301T235959_009Z");
    ck_assert_str_eq(file, "/c/2026/03/02/n1.example-jobs.jsonl");
    free(archive);
    free(file);
}
END_TEST

START_TEST(sweeps_of_a_cluster_are_spread)
{
    int32_t in_slot[30] = {0};
    for (int node = 1; node <= 3000; node++) {
        char host[16];
        snprintf(host, sizeof host, "node%04d", node);
        int64_t wait_ns = sweeper_wait_ns(host, 300 * SECOND, 1772409600 * SECOND);
        ck_assert(wait_ns > 0 && wait_ns <= 300 * SECOND);
        ck_assert_int_eq(sweeper_wait_ns(host, 300 * SECOND, 1772409600 * SECOND + wait_ns),
                         300 * SECOND);
        in_slot[(wait_ns - 1) / (10 * SECOND)]++;
    }
    for (size_t i = 0; i < COUNT_OF(in_slot); i++)
        ck_assert_msg(in_slot[i] > 60 && in_slot[i] < 140, "%d nodes in ten seconds", in_slot[i]);
}
END_TEST

SUITE(ledger_layout)
{
    ADD_TABLE(tests, time_in_a_record, times);
    tcase_add_test(tests, every_day_is_the_c_librarys);
    ADD_TABLE(tests, name_in_a_path, names);
    tcase_add_test(tests, paths_go_by_utc);
    tcase_add_test(tests, sweeps_of_a_cluster_are_spread);
}
