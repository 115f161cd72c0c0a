#include "agent/procfs/fs_io.h"
#include "support.h"

#define AFTER_COMMAND " S 7 1 1 0 -1 4194560 1 0 0 0 200 50 0 0 20 0 1 0 9000 1 1\n"

static const struct {
    const char *text;
    const char *command; /* null if the text is refused */
} stats[] = {
    {"12 (sleep)" AFTER_COMMAND, "sleep"},
    {"12 (a) R 1 (b)" AFTER_COMMAND, "a) R 1 (b"},
    {"12 ()" AFTER_COMMAND, ""},
    {"12 (sleep) S 7 1", NULL},
    {") 12 (", NULL},
    {"", NULL},
};

START_TEST(stat_file)
{
    struct process_stat stat = {0};
    ck_assert_int_eq(process_parse_stat(stats[_i].text, &stat), stats[_i].command != NULL);
    if (stats[_i].command == NULL)
        return;
    ck_assert_str_eq(stat.command, stats[_i].command);
    ck_assert_uint_eq(stat.parent, 7);
    ck_assert_uint_eq(stat.start_ticks, 9000);
    ck_assert_uint_eq(stat.user_ns, 2000000000);
    ck_assert_uint_eq(stat.system_ns, 500000000);
}
END_TEST

START_TEST(status_file)
{
    struct process_status status = {0};
    ck_assert(
        process_parse_status("Name:\tUid:\t0\nState:\tZ (zombie)\nUid:\t5\t0\t0\t0\n", &status));
    ck_assert_uint_eq(status.uid, 5);
    ck_assert(status.is_zombie && !status.has_one_uid);
    ck_assert(process_parse_status("Name:\tx\nUid:\t5\t5\t5\t5\n", &status));
    ck_assert(!status.is_zombie && status.has_one_uid);
    ck_assert(!process_parse_status("Name:\tx\nUid:\t10", &status));
}
END_TEST

/* Two samples of up to three processes: pid, parent, start, and bytes read. */
static const struct {
    struct fs_io_row samples[2][3];
    uint64_t total;
} changes[] = {
    /* A child is waited for, and its parent's counter takes its last 5 bytes too. */
    {{{{10, 1, 1, {{1}}}, {11, 10, 2, {{100}}}}, {{10, 1, 1, {{106}}}}}, 106},
    /* Its parent ignores SIGCHLD, and inherits nothing. */
    {{{{10, 1, 1, {{1}}}, {11, 10, 2, {{100}}}}, {{10, 1, 1, {{1}}}}}, 101},
    /* Its parent is no member. */
    {{{{10, 1, 1, {{1}}}, {11, 2, 2, {{100}}}}, {{10, 1, 1, {{500}}}}}, 600},
    /* A child and a grandchild go together. */
    {{{{10, 1, 1, {{1}}}, {11, 10, 2, {{20}}}, {12, 11, 3, {{300}}}}, {{10, 1, 1, {{321}}}}}, 321},
    /* The pid passes to a new process. */
    {{{{10, 1, 1, {{100}}}}, {{10, 1, 9, {{7}}}}}, 107},
    /* All go. */
    {{{{10, 1, 1, {{1}}}, {11, 10, 2, {{100}}}}, {{0}}}, 101},
};

START_TEST(each_process_counts_once)
{
    struct fs_io fs_io = {0};
    for (size_t sample = 0; sample < 2; sample++) {
        const struct fs_io_row *source = changes[_i].samples[sample];
        struct fs_io_rows rows = {.items = alloc_zeroed(3, sizeof *source)};
        for (; rows.count < 3 && source[rows.count].pid != 0; rows.count++)
            rows.items[rows.count] = source[rows.count];
        fs_io_advance(&fs_io, &rows);
    }
    ck_assert_uint_eq(fs_io_total(&fs_io).bytes[BYTES_READ], changes[_i].total);
    fs_io_free(&fs_io);
}
END_TEST

START_TEST(an_orphan_is_counted_whole_only_if_read_as_a_zombie)
{
    struct fs_io fs_io = {0};
    struct fs_io_rows rows = {.items = alloc_zeroed(1, sizeof *rows.items), .count = 1};
    rows.items[0] = (struct fs_io_row){10, 1, 1, {{100}}, .is_zombie = _i == 1};
    fs_io_advance(&fs_io, &rows);
    fs_io_advance(&fs_io, &rows);
    ck_assert_uint_eq(fs_io_total(&fs_io).bytes[BYTES_READ], 100);
    ck_assert(fs_io.has_lost_some == (_i == 0));
    fs_io_free(&fs_io);
}
END_TEST

SUITE(procfs)
{
    ADD_TABLE(tests, stat_file, stats);
    tcase_add_test(tests, status_file);
    ADD_TABLE(tests, each_process_counts_once, changes);
    tcase_add_loop_test(tests, an_orphan_is_counted_whole_only_if_read_as_a_zombie, 0, 2);
}
