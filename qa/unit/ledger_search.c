#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/search.h"
#include "jobs/ledger/spool.h"
#include "jobs/model/json.h"
#include "support.h"

#include <unistd.h>

#define FIRST_DAY 20000
#define AT(hours) (FIRST_DAY * DAY + (hours)*HOUR)

static const struct record {
    const char *label;
    const char *job;
    const char *host;
    int32_t start_h;
    int32_t end_h;
    int32_t uid;
    int32_t attempt;
    const char *step;
    const char *array;
} runs[] = {
    {"old", "7", "n1", 1, 2, 1000, 1},
    {"old.0", "7", "n1", 1, 2, 1000, 1, "0"},
    {"first", "7", "n1", 3000, 3001, 1000, 1},
    {"other-user", "7", "n3", 3100, 3101, 1001, 1},
    {"second-n1", "7", "n1", 3300, 3372, 1000, 2},
    {"second.0", "7", "n1", 3301, 3302, 1000, 2, "0"},
    {"second-n2", "7", "n2", 3302, 3371, -1, 2},
    {"longer-id", "77", "n1", 3400, 3401, 1000, 1},
    {"task-n1", "104", "n1", 10, 11, 1000, 1, .array = "100_3"},
    {"task-n2", "104", "n2", 11, 30, 1000, 1},
    {"other-task", "105", "n1", 40, 41, 1000, 1, .array = "100_30"},
    {"lsf", "771[12]", "n1", 50, 51, 1000, -1},
    {"lsf-requeued", "771[12]", "n2", 150, 151, 1000, -1},
    {"pbs", "9021.head", "n1", 60, 61, 1000, -1},
};

static const struct {
    const char *id;
    int32_t since_h;
    int32_t until_h;
    const char *found;
} searches[] = {
    {"7", 0, 0, "first second-n1 second.0 second-n2 "},
    {"7", 0, 100, "old old.0 "},
    {"7", 2900, 3050, "first second-n1 second.0 second-n2 "},
    {"7", 3090, 3110, "other-user "},
    {"7", 3380, 0, ""},
    {"104", 0, 0, "task-n1 task-n2 "},
    {"100_3", 0, 0, "task-n1 task-n2 "},
    {"100_30", 0, 0, "other-task "},
    {"100", 0, 0, "other-task "},
    {"10", 0, 0, ""},
    {"771[12]", 0, 0, "lsf lsf-requeued "},
    {"771_12", 0, 0, "lsf lsf-requeued "},
    {"9021", 0, 0, "pbs "},
    {"9021.tail", 0, 0, ""},
    {"1000", 0, 0, ""},
    {"../7", 0, 0, ""},
};

static struct record_config config_of(const char *root)
{
    return (struct record_config){.spool = (char *)root, .dir_mode = 0755, .file_mode = 0644};
}

static void write_run(const char *root, const struct record *run)
{
    struct record_config config = config_of(root);
    struct spool *spool = NULL;
    ck_assert_int_eq(spool_open(&config, run->host, &spool), 0);
    json_t *record = object_new();
    object_set_text(record, "record_id", run->label);
    object_set_text(record, "type", run->step != NULL ? "step" : "job");
    object_set_text(record, "host", run->host);
    object_set_text(record, "job", run->job);
    object_set_text(record, "step", run->step);
    object_set_text(record, "array", run->array);
    /* The index reads lines with escapes in another way than those without. */
    object_set_text(record, "name", run->start_h % 20 == 0 ? "\"job\":\"1000\"" : "job");
    object_set_integer(record, "uid", run->uid);
    object_set_integer(record, "attempt", run->attempt);
    object_set_time(record, "start", AT(run->start_h));
    object_set_time(record, "end", AT(run->end_h));
    spool_add(spool, record);
    ck_assert_int_eq(spool_flush(spool), 0);
    json_decref(record);
    spool_close(spool);
}

static void assert_found(const char *id, int32_t since_h, int32_t until_h, const char *expected)
{
    struct ledger_root roots[] = {{"absent"}, {"spool"}, {"central"}};
    struct warnings warnings = {0};
    struct search search = {roots, COUNT_OF(roots), &warnings};
    struct period period = {AT(since_h), until_h > 0 ? AT(until_h) : INT64_MAX};
    struct run_list found = {0};
    struct run_list all = {0};
    search_job(&search, id, period, &found);
    job_drop_copies(&found);
    ptrdiff_t newest = search_newest(found, period);
    struct run_list own = newest >= 0 ? job_runs_with(found, found.items[newest]) : found;
    search_steps(&search, own, &all);
    struct text labels = {0};
    for (size_t i = 0; i < own.count; i++) {
        text_append_format(&labels, "%s ", run_text(own.items[i], FIELD_RECORD_ID));
        for (size_t j = 0; j < all.count; j++) {
            if (run_start(all.items[j]) >= run_start(own.items[i]) &&
                run_compare_text(all.items[j], own.items[i], FIELD_HOST) == 0 &&
                run_until(all.items[j]) <= run_until(own.items[i]))
                text_append_format(&labels, "%s ", run_text(all.items[j], FIELD_RECORD_ID));
        }
    }
    ck_assert_uint_eq(warnings.count, 0);
    run_list_free(&found);
    run_list_free(&all);
    assert_text(&labels, expected);
}

static void index_central(void)
{
    struct record_config config = config_of("central");
    struct directory tree;
    ck_assert_int_eq(directory_open(&tree, "central", &config), 0);
    int32_t *days = NULL;
    for (int i = ledger_days("central", &days) - 1; i >= 0; i--)
        day_index_make(&tree, days[i]);
    free(days);
    directory_close(&tree);
}

START_TEST(jobs_are_found_with_and_without_an_index)
{
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        write_run("central", &runs[i]);
    write_run("spool", &runs[4]);
    for (int indexed = 0; indexed <= 1; indexed++) {
        ck_assert_int_eq(access("central/2024/10/04/jobs.index", F_OK) == 0, indexed);
        for (size_t i = 0; i < COUNT_OF(searches); i++)
            assert_found(searches[i].id, searches[i].since_h, searches[i].until_h,
                         searches[i].found);
        index_central();
    }
}
END_TEST

START_TEST(an_index_hides_nothing)
{
    write_run("central", &runs[0]);
    index_central();
    write_run("central", &runs[8]);
    assert_found("104", 0, 0, "task-n1 ");

    static const char torn[] = "jobs index 1\nn1-jobs.jsonl 7";
    write_file("central/2024/10/04/jobs.index", torn, sizeof torn - 1);
    assert_found("104", 0, 0, "task-n1 ");
}
END_TEST

SUITE(ledger_search)
{
    use_scratch_folder(tests);
    tcase_add_test(tests, jobs_are_found_with_and_without_an_index);
    tcase_add_test(tests, an_index_hides_nothing);
}
