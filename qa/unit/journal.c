#include "agent/pmda/journal.h"
#include "common/file.h"
#include "common/log.h"
#include "support.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CEILING = 5000 };

static const struct journal_entry records[] = {
    {ENTRY_PAST_NAME, 0, 0, 0, INT64_C(1700000000000000000), "4710#2"},
    {ENTRY_LISTED, 0, 1000, UINT64_MAX, INT64_MAX, "4711"},
    {ENTRY_COUNTERS, 0, 1000, UINT64_MAX, 0, "words with spaces 0:5,3:7"},
    {ENTRY_LISTED, 1, 1001, 77, 1, "4711.batch"},
};

struct replay {
    size_t count;
    size_t of_this_boot;
    uint32_t ceiling;
};

/* Each copy must give the records in order, whole, from the first. */
static void compare_record(void *context, const struct journal_entry *entry, bool this_boot)
{
    struct replay *replay = context;
    const struct journal_entry *expected = &records[replay->count++ % COUNT_OF(records)];
    replay->of_this_boot += this_boot ? 1 : 0;
    ck_assert_int_eq(entry->kind, expected->kind);
    ck_assert_uint_eq(entry->serial, expected->serial);
    ck_assert_uint_eq(entry->id, expected->id);
    ck_assert_uint_eq(entry->key, expected->key);
    ck_assert_int_eq(entry->time_ns, expected->time_ns);
    ck_assert_str_eq(entry->text, expected->text);
}

static struct replay replay_in(const char *boot_id)
{
    struct journal journal;
    struct replay replay = {0};
    journal_init(&journal, "main", ".", 471, boot_id);
    replay.ceiling = journal_read(&journal, compare_record, &replay);
    journal_free(&journal);
    return replay;
}

/* The last record is appended, as it would be while the agent runs. */
static struct journal written(const char *spare_folder, uint32_t ceiling)
{
    struct journal journal;
    journal_init(&journal, "main", spare_folder, 471, "boot-1");
    journal_restart(&journal, ceiling);
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        if (i + 1 == COUNT_OF(records))
            ck_assert(journal_replace(&journal));
        journal_add(&journal, &records[i]);
    }
    journal_flush(&journal);
    return journal;
}

START_TEST(round_trip)
{
    ck_assert_uint_eq(replay_in("boot-1").ceiling, 0);
    struct journal journal = written(".", CEILING);
    ck_assert(!journal_is_failing(&journal));
    journal_free(&journal);

    struct replay same_boot = replay_in("boot-1");
    ck_assert_uint_eq(same_boot.of_this_boot, JOURNAL_COPIES * COUNT_OF(records));
    ck_assert_uint_eq(same_boot.ceiling, CEILING);
    struct replay next_boot = replay_in("boot-2");
    ck_assert_uint_eq(next_boot.count, same_boot.count);
    ck_assert_uint_eq(next_boot.of_this_boot, 0);
    ck_assert_uint_gt(next_boot.ceiling, CEILING);
}
END_TEST

START_TEST(the_ceiling_is_above_every_record)
{
    struct journal journal = written(".", 10);
    journal_free(&journal);
    ck_assert_uint_eq(replay_in("boot-1").ceiling, 1002);
}
END_TEST

START_TEST(a_file_cut_anywhere_gives_whole_records_and_the_true_ceiling_or_none)
{
    struct journal journal = written(".", CEILING);
    struct text content = {0};
    ck_assert_int_eq(file_read(journal.copies[0].path, SIZE_MAX, &content), 0);
    ck_assert_int_eq(unlink(journal.copies[1].path), 0);
    size_t lines = 0;
    for (size_t length = 0; length <= content.length; length++) {
        lines += length > 0 && content.data[length - 1] == '\n' ? 1 : 0;
        write_file(journal.copies[0].path, content.data, length);
        uint64_t errors = stats_get(STATS_ID_ERRORS);
        struct replay replay = replay_in("boot-1");
        ck_assert_uint_eq(replay.count, lines > 0 ? lines - 1 : 0);
        ck_assert_uint_eq(replay.ceiling, lines > 0 ? CEILING : 0);
        ck_assert_uint_eq(stats_get(STATS_ID_ERRORS) - errors, lines > 0 ? 0 : 1);
    }
    ck_assert_uint_eq(lines, 1 + COUNT_OF(records));
    text_free(&content);
    journal_free(&journal);
}
END_TEST

START_TEST(either_copy_is_enough)
{
    struct journal journal = written(".", CEILING);
    write_file(journal.copies[_i].path, "\0\0\0\n", 4);
    journal_free(&journal);
    struct replay replay = replay_in("boot-1");
    ck_assert_uint_eq(replay.count, COUNT_OF(records));
    ck_assert_uint_eq(replay.ceiling, CEILING);
}
END_TEST

START_TEST(malformed_records_are_passed_over)
{
    static const char content[] = "linux_cgroups ids 1 5000 boot-1\n"
                                  "\nL\nX 0 9000 1 1 a\nL 0 9000 1 a\nL 0 2147483648 1 1 a\n"
                                  "L 0 9000 1 9223372036854775808 a\n"
                                  "P 0 0 0 1700000000000000000 4710#2\n";
    ck_assert_int_eq(mkdir("main", 0755), 0);
    write_file("main/471.ids", content, strlen(content));
    struct replay replay = replay_in("boot-1");
    ck_assert_uint_eq(replay.count, 1);
    ck_assert_uint_eq(replay.ceiling, CEILING);
}
END_TEST

START_TEST(a_copy_that_cannot_be_written_is_tried_again)
{
    struct journal journal = written("later", CEILING);
    ck_assert(journal_is_failing(&journal));
    ck_assert_uint_eq(replay_in("boot-1").count, COUNT_OF(records));
    ck_assert_int_eq(mkdir("later", 0755), 0);
    journal_restart(&journal, CEILING);
    ck_assert(journal_replace(&journal));
    ck_assert(!journal_is_failing(&journal));
    journal_free(&journal);
}
END_TEST

START_TEST(a_counters_that_the_spare_copy_refuses_goes_to_the_other)
{
    struct journal journal = written(".", CEILING);
    close(journal.copies[1].fd);
    journal.copies[1].fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    journal_add_for_this_boot(&journal,
                              &(struct journal_entry){ENTRY_COUNTERS, 0, 1000, 0, 5, "newest"});
    journal_flush(&journal);

    struct text content = {0};
    ck_assert_int_eq(file_read(journal.copies[0].path, SIZE_MAX, &content), 0);
    ck_assert_ptr_nonnull(strstr(content.data, "\nM 0 1000 0 5 newest\n"));
    text_free(&content);
    journal_free(&journal);
}
END_TEST

START_TEST(appending_bloats_and_a_rewrite_cures)
{
    struct journal journal = written(".", CEILING);
    ck_assert(!journal_is_too_long(&journal, 1));
    for (size_t i = 0; i < 20000; i++)
        journal_add(&journal, &records[1]);
    journal_flush(&journal);
    ck_assert(journal_is_too_long(&journal, 1));
    journal_restart(&journal, CEILING);
    ck_assert(journal_replace(&journal));
    ck_assert(!journal_is_too_long(&journal, 1));
    ck_assert_uint_eq(replay_in("boot-1").count, 0);
    journal_free(&journal);
}
END_TEST

SUITE(journal)
{
    use_scratch_folder(tests);
    tcase_add_test(tests, round_trip);
    tcase_add_test(tests, the_ceiling_is_above_every_record);
    tcase_add_test(tests, a_file_cut_anywhere_gives_whole_records_and_the_true_ceiling_or_none);
    tcase_add_loop_test(tests, either_copy_is_enough, 0, JOURNAL_COPIES);
    tcase_add_test(tests, malformed_records_are_passed_over);
    tcase_add_test(tests, a_copy_that_cannot_be_written_is_tried_again);
    tcase_add_test(tests, a_counters_that_the_spare_copy_refuses_goes_to_the_other);
    tcase_add_test(tests, appending_bloats_and_a_rewrite_cures);
}
