#include "common/file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/spool.h"
#include "jobs/ledger/written_ids.h"
#include "support.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define BOOK "2026/03/01/n1-jobs.jsonl"
#define INDEX "spool/2026/03/01/jobs.index"
#define START "2026-03-01T10:00:00Z"
#define START_NS (1772359200 * SECOND)
#define LINE(id) "{\"record_id\":\"" id "\",\"start\":\"" START "\",\"end\":\"" START "\"}\n"

static const struct record_config config = {.spool = "spool", .dir_mode = 0775, .file_mode = 0664};

static struct spool *open_spool(void)
{
    struct spool *spool = NULL;
    ck_assert_int_eq(spool_open(&config, "n1", &spool), 0);
    return spool;
}

static void add(struct spool *spool, const char *id, const char *end)
{
    json_t *record = json_pack("{ssssss}", "record_id", id, "start", START, "end", end);
    spool_add(spool, record);
    json_decref(record);
}

static void add_and_flush(const char *id, const char *end)
{
    struct spool *spool = open_spool();
    add(spool, id, end);
    ck_assert_int_eq(spool_flush(spool), 0);
    spool_close(spool);
}

static void assert_book(const char *expected)
{
    struct text content = {0};
    file_read("spool/" BOOK, SIZE_MAX, &content);
    assert_text(&content, expected);
}

START_TEST(two_writers_add_a_record_once)
{
    struct spool *one = open_spool();
    struct spool *other = open_spool();
    add(one, "a", START);
    add(one, "a", START);
    add(other, "a", START);
    add(other, "b", START);
    ck_assert(spool_holds(one, "a", START_NS) && !spool_holds(one, "b", START_NS));
    ck_assert_int_eq(spool_flush(one), 0);
    ck_assert_int_eq(spool_flush(other), 0);
    spool_close(one);
    spool_close(other);
    assert_book(LINE("a") LINE("b"));
}
END_TEST

START_TEST(another_end_is_the_same_record)
{
    add_and_flush("a", "2026-03-03T00:00:00Z");
    add_and_flush("a", START);
    assert_book("");
}
END_TEST

START_TEST(modes_ignore_the_umask)
{
    mode_t mask = umask(077);
    add_and_flush("a", START);
    ck_assert_int_eq(umask(mask), 077);
    struct stat status;
    ck_assert(stat("spool/2026/03", &status) == 0 && (status.st_mode & 0777) == 0775);
    ck_assert(stat("spool/" BOOK, &status) == 0 && (status.st_mode & 0777) == 0664);
    ck_assert(stat("spool/" DAY_FILES_LOCK, &status) == 0 && (status.st_mode & 0777) == 0600);
}
END_TEST

START_TEST(a_torn_line_is_mended)
{
    static const char whole[] = LINE("a") LINE("b");
    add_and_flush("a", START);
    write_file("spool/" BOOK, whole, (size_t)_i);
    add_and_flush("a", START);
    add_and_flush("b", START);
    assert_book(whole);
}
END_TEST

START_TEST(a_dropped_book_is_remembered)
{
    struct spool *spool = open_spool();
    add(spool, "a", START);
    ck_assert_int_eq(spool_flush(spool), 0);
    add_and_flush("b", START);

    struct directory directory;
    ck_assert_int_eq(directory_open(&directory, "spool", &config), 0);
    ck_assert_int_eq(written_ids_keep(&directory, BOOK), 0);
    directory_close(&directory);
    unlink("spool/" BOOK);
    add_and_flush("c", START);
    add_and_flush("a", START);

    add(spool, "b", START);
    add(spool, "c", START);
    add(spool, "d", START);
    ck_assert_int_eq(spool_flush(spool), 0);
    spool_close(spool);
    assert_book(LINE("c") LINE("d"));
}
END_TEST

static void limit_files_to(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

START_TEST(what_does_not_fit_waits)
{
    struct spool *spool = open_spool();
    add(spool, "a", START);
    add(spool, "b", START);
    limit_files_to(sizeof LINE("a") + 20);
    int status = spool_flush(spool);
    limit_files_to(RLIM_INFINITY);
    ck_assert_int_eq(status, -EFBIG);
    assert_book(LINE("a"));
    ck_assert_int_eq(spool_flush(spool), 0);
    assert_book(LINE("a") LINE("b"));
    spool_close(spool);
}
END_TEST

START_TEST(no_index_hides_a_write_that_was_cut_short)
{
    add_and_flush("a", START);
    struct directory directory;
    ck_assert_int_eq(directory_open(&directory, "spool", &config), 0);
    day_index_make(&directory, ledger_day_of(START_NS));
    directory_close(&directory);
    ck_assert_int_eq(access(INDEX, F_OK), 0);

    struct spool *spool = open_spool();
    add(spool, "b", START);
    add(spool, "c", START);
    limit_files_to(sizeof(LINE("a") LINE("b")) + 20);
    int status = spool_flush(spool);
    limit_files_to(RLIM_INFINITY);
    spool_close(spool);
    ck_assert_int_eq(status, -EFBIG);
    assert_book(LINE("a") LINE("b"));
    ck_assert_int_ne(access(INDEX, F_OK), 0);
}
END_TEST

static bool tally(void *counts, const struct ledger_line *line)
{
    json_t *record = ledger_line_parse(line);
    ((int64_t *)counts)[0] += json_object_get(record, "name") != NULL;
    ((int64_t *)counts)[1] += json_integer_value(json_object_get(record, "count"));
    json_decref(record);
    return true;
}

START_TEST(what_overflows_the_queue_is_counted)
{
    enum { RECORDS = 300, NAME_BYTES = 64 * 1024 };
    char *name = memset(alloc_zeroed(NAME_BYTES + 1, 1), 'x', NAME_BYTES);
    struct spool *spool = open_spool();
    limit_files_to(0);
    for (int i = 0; i < RECORDS; i++) {
        json_t *record = json_pack("{sossssss}", "record_id", json_sprintf("%d", i), "start", START,
                                   "end", START, "name", name);
        spool_add(spool, record);
        json_decref(record);
    }
    limit_files_to(RLIM_INFINITY);
    ck_assert_int_eq(spool_flush(spool), 0);
    spool_close(spool);
    free(name);

    struct directory directory;
    int64_t counts[2] = {0};
    int64_t offset = 0;
    ck_assert_int_eq(directory_open(&directory, "spool", &config), 0);
    ck_assert_int_eq(day_file_read(&directory, BOOK, &offset, INT64_MAX, tally, counts), 0);
    directory_close(&directory);
    ck_assert_int_eq(counts[0], 256);
    ck_assert_int_eq(counts[1], RECORDS - 256);
}
END_TEST

#define RESERVE "spool/state/recorder/waiting.jsonl"

static struct spool *open_with_reserve(void)
{
    struct spool *spool = open_spool();
    spool_use_reserve(spool);
    return spool;
}

static void assert_reserve(const char *expected)
{
    struct text content = {0};
    ck_assert_int_eq(file_read(RESERVE, SIZE_MAX, &content), 0);
    assert_text(&content, expected);
}

START_TEST(the_reserve_outlives_its_writers)
{
    struct spool *spool = open_with_reserve();
    ck_assert_int_eq(symlink("nowhere", "spool/2026"), 0);
    add(spool, "a", START);
    ck_assert_int_lt(spool_flush(spool), 0);
    ck_assert_int_lt(spool_flush(spool), 0);
    spool_close(spool);

    spool = open_with_reserve();
    ck_assert(spool_holds(spool, "a", START_NS));
    add(spool, "b", START);
    ck_assert_int_lt(spool_flush(spool), 0);
    spool_close(spool);
    assert_reserve(LINE("a") LINE("b"));

    ck_assert_int_eq(unlink("spool/2026"), 0);
    add_and_flush("b", START);
    assert_reserve(LINE("a") LINE("b"));
    spool = open_with_reserve();
    ck_assert_int_eq(spool_flush(spool), 0);
    spool_close(spool);
    assert_book(LINE("b") LINE("a"));
    assert_reserve("");
}
END_TEST

START_TEST(damage_in_the_reserve_costs_one_line)
{
    static const char content[] =
        LINE("a") "{\"record_id\":\"x\"}\n{\"rec\n" LINE("b") "{\"record_id";
    spool_close(open_with_reserve());
    write_file(RESERVE, content, sizeof content - 1);
    struct spool *spool = open_with_reserve();
    ck_assert_int_eq(spool_flush(spool), 0);
    spool_close(spool);
    assert_book(LINE("a") LINE("b"));
}
END_TEST

SUITE(ledger_spool)
{
    use_scratch_folder(tests);
    tcase_add_test(tests, two_writers_add_a_record_once);
    tcase_add_test(tests, another_end_is_the_same_record);
    tcase_add_test(tests, modes_ignore_the_umask);
    tcase_add_loop_test(tests, a_torn_line_is_mended, sizeof LINE("a") - 4,
                        2 * sizeof LINE("a") - 1);
    tcase_add_test(tests, a_dropped_book_is_remembered);
    tcase_add_test(tests, what_does_not_fit_waits);
    tcase_add_test(tests, no_index_hides_a_write_that_was_cut_short);
    tcase_add_test(tests, what_overflows_the_queue_is_counted);
    tcase_add_test(tests, the_reserve_outlives_its_writers);
    tcase_add_test(tests, damage_in_the_reserve_costs_one_line);
}
