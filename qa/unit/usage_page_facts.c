#include "jobs/ledger/layout.h"
#include "jobs/usage/aggregate.h"
#include "jobs/usage/page_facts.h"
#include "support.h"

#include <sys/stat.h>

enum { MARCH_1 = 20148 }; /* 2025 */

static int serial;

/* Two hours from noon, with more members if need be. */
static void write_run(int day, int job, const char *members)
{
    char *path = ledger_file(".", MARCH_1 + day, "n1");
    for (char *slash = path + 1; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    struct tm date = zone_date_of(MARCH_1 + day);
    char text[16];
    strftime(text, sizeof text, "%F", &date);
    FILE *file = fopen(path, "ae");
    ck_assert_ptr_nonnull(file);
    fprintf(file,
            "{\"type\":\"job\",\"record_id\":\"%d\",\"job\":\"%d\",\"cluster\":\"alpha\","
            "\"start\":\"%sT12:00:00Z\",\"end\":\"%sT14:00:00Z\",%s}\n",
            ++serial, job, text, text, members);
    fclose(file);
    free(path);
}

static json_t *gather(void)
{
    char root[] = ".";
    struct usage_query query = {{(char *[]){root}, 1}, {0, INT64_MAX}, .wants_overview = true};
    struct aggregate aggregate;
    zone_choose("UTC");
    ck_assert(aggregate_run(&aggregate, &query));
    json_t *facts = page_facts_gather(&aggregate);
    aggregate_free(&aggregate);
    return facts;
}

/* The path is of keys and positions, each followed by a slash. Quotes are written as '. */
static void assert_fact(const json_t *facts, const char *path, const char *expected)
{
    for (const char *at = path; *at != '\0'; at = strchr(at, '/') + 1) {
        char *key = alloc_format("%.*s", (int)strcspn(at, "/"), at);
        facts = json_is_array(facts) ? json_array_get(facts, strtoul(key, NULL, 10))
                                     : json_object_get(facts, key);
        free(key);
    }
    char *found = json_dumps(facts, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    for (char *quote = found; quote != NULL && (quote = strchr(quote, '"')) != NULL;)
        *quote = '\'';
    ck_assert_pstr_eq(found, expected);
    free(found);
}

START_TEST(time_tells_idle_from_unknown)
{
    write_run(0, 1, "\"user\":\"alice\",\"cpus_allocated\":4,\"cpu_ns\":7200000000000");
    write_run(2, 2, "\"user\":\"bob\",\"cpus_allocated\":8,\"complete\":false");
    json_t *facts = gather();
    assert_fact(facts, "since/", "'2025-03-01 12:00'");
    assert_fact(facts, "until/", "'2025-03-03 14:00'");
    assert_fact(facts, "clusters/", "['alpha']");
    assert_fact(facts, "total/cpu_efficiency/", "0.25");
    assert_fact(facts, "users/0/user/", "'bob'");
    assert_fact(facts, "rows/", NULL);
    assert_fact(facts, "timeline/dates/", "['2025-03-01','2025-03-02','2025-03-03']");
    assert_fact(facts, "timeline/total/",
                "{'cpu_hours':[2.0,0.0,null],'cpu_allocated_hours':[8.0,0.0,16.0],"
                "'cpu_efficiency':[0.25,null,null],'cpu_wasted_hours':[6.0,0.0,null]}");
    assert_fact(facts, "timeline/users/cpu_allocated_hours/0/",
                "{'name':'bob','values':[0.0,0.0,16.0]}");
    assert_fact(facts, "timeline/users/cpu_wasted_hours/",
                "[{'name':'alice','values':[6.0,0.0,0.0]}]");
    assert_fact(facts, "timeline/accounts/cpu_allocated_hours/0/name/", NULL);
    assert_fact(facts, "timeline/accounts/cpu_allocated_hours/1/", NULL);
    assert_fact(facts, "wasteful/1/", NULL);
    assert_fact(facts, "warnings/0/kind/", "'incomplete'");
    json_decref(facts);
}
END_TEST

START_TEST(the_largest_are_named)
{
    for (int size = 1; size <= 30; size++) {
        char *members =
            alloc_format("\"user\":\"u%d\",\"host\":\"n1\",\"cpus_allocated\":%d,\"cpu_ns\":0",
                         size * 7 % 31, size * 7 % 31);
        write_run(0, size * 7 % 31, members);
        free(members);
    }
    write_run(0, 29, "\"user\":\"u29\",\"host\":\"n2\",\"cpus_allocated\":29,\"cpu_ns\":0");
    json_t *facts = gather();
    assert_fact(facts, "timeline/users/cpu_allocated_hours/7/name/", "'u23'");
    assert_fact(facts, "timeline/users/cpu_allocated_hours/8/others/", "22");
    assert_fact(facts, "timeline/users/cpu_allocated_hours/8/values/", "[506.0]");
    assert_fact(facts, "wasteful/0/job/", "'29'");
    assert_fact(facts, "wasteful/0/hosts/", "2");
    assert_fact(facts, "wasteful/0/cpu_wasted_hours/", "116.0");
    assert_fact(facts, "wasteful/19/job/", "'11'");
    assert_fact(facts, "wasteful/20/", NULL);
    json_decref(facts);
}
END_TEST

START_TEST(each_figure_has_its_own_largest)
{
    for (int size = 1; size <= 30; size++) {
        char *members =
            alloc_format("\"user\":\"u%d\",\"cpus_allocated\":%d,\"cpu_ns\":0", size, 10 + size);
        write_run(0, size, members);
        free(members);
    }
    write_run(0, 99,
              "\"user\":\"small\",\"cpus_allocated\":1,\"cpu_ns\":0,\"gpus_allocated\":4,"
              "\"gpu_busy_ns\":0,\"gpu_measured_ns\":28800000000000");
    json_t *facts = gather();
    assert_fact(facts, "timeline/users/gpu_allocated_hours/", "[{'name':'small','values':[8.0]}]");
    assert_fact(facts, "wasteful/20/job/", "'99'");
    assert_fact(facts, "wasteful/20/gpu_wasted_hours/", "8.0");
    assert_fact(facts, "wasteful_users/30/user/", "'small'");
    json_decref(facts);
}
END_TEST

START_TEST(long_periods_have_longer_steps)
{
    write_run(0, 1, "\"cpu_ns\":9000000000000000000");
    write_run(200, 2, "\"cpu_ns\":9000000000000000000");
    json_t *facts = gather();
    assert_fact(facts, "timeline/step/", "'week'");
    assert_fact(facts, "timeline/dates/1/", "'2025-03-03'");
    assert_fact(facts, "total/cpu_ns/", "1.8e19");
    json_decref(facts);
    write_run(-600, 3, "\"cpu_ns\":1");
    facts = gather();
    assert_fact(facts, "timeline/step/", "'month'");
    json_decref(facts);
}
END_TEST

START_TEST(an_empty_ledger_has_no_figures)
{
    json_t *facts = gather();
    assert_fact(facts, "since/", NULL);
    assert_fact(facts, "total/jobs/", "0");
    assert_fact(facts, "total/memory_peak_bytes/", NULL);
    assert_fact(facts, "timeline/",
                "{'step':'day','dates':[],'total':{},'users':{},'accounts':{}}");
    json_decref(facts);
}
END_TEST

SUITE(usage_page_facts)
{
    use_scratch_folder(tests);
    tcase_add_test(tests, time_tells_idle_from_unknown);
    tcase_add_test(tests, the_largest_are_named);
    tcase_add_test(tests, each_figure_has_its_own_largest);
    tcase_add_test(tests, long_periods_have_longer_steps);
    tcase_add_test(tests, an_empty_ledger_has_no_figures);
}
