#include "agent/procfs/program_times.h"
#include "common/clock.h"
#include "support.h"

#include <stdio.h>

/* Times are in seconds, and a process starts at 0 unless it says otherwise. */
struct process {
    uint32_t pid;
    uint32_t parent;
    const char *name;
    uint64_t own;
    uint64_t children;
    char state;
    uint64_t start_ticks;
};

enum { SAMPLES = 3, PROCESSES = 3 };

/* Samples are 10 s apart, and the first is at 10 s. */
static const struct {
    struct process samples[SAMPLES][PROCESSES];
    const char *seconds;
} cases[] = {
    /* Processes of one program add up. */
    {{{{1, 0, "a", 5}, {2, 0, "b", 4}, {3, 0, "b", 3}}, {{1, 0, "a", 6}, {2, 0, "b", 9}}},
     "b 12 a 6"},
    /* After an exec, the time is the new program's. */
    {{{{1, 0, "bash", 1}}, {{1, 0, "gmx", 10}}}, "gmx 9 bash 1"},
    /* What a child used after its last sample is in its parent's total, and counts once. */
    {{{{1, 0, "sh"}, {2, 1, "a", 10}}, {{1, 0, "sh", 0, 14}}, {{1, 0, "sh", 0, 14}}}, "a ~14"},
    /* Short runs, of which each sample catches one before it has a tick. */
    {{{{1, 0, "sh"}, {2, 1, "cc1", 0, 0, 'R'}},
      {{1, 0, "sh", 0, 9}, {3, 1, "cc1", 0, 0, 'R'}},
      {{1, 0, "sh", 0, 18}}},
     "cc1 ~18"},
    /* The time of a child that was never seen does not go to one that slept. */
    {{{{1, 0, "sh"}, {2, 1, "sleep"}}, {{1, 0, "sh", 0, 8}}}, ""},
    /* Nor can a child have used more than its own pace allows. */
    {{{{1, 0, "sh"}, {2, 1, "a", 10}}, {{1, 0, "sh", 0, 310}}}, "a ~20"},
    /* Two children share by how busy they were, through a shell that went with them. */
    {{{{1, 0, "sh"}, {2, 1, "a", 30}, {3, 2, "b", 10}}, {{1, 0, "sh", 0, 48}}}, "a ~36 b ~12"},
    /* A parent that ignores SIGCHLD has no total. */
    {{{{1, 0, "sh"}, {2, 1, "a", 10}}, {{1, 0, "sh"}}}, "a 10"},
    /* The pid passes to another process. */
    {{{{1, 0, "a", 9}}, {{1, 0, "a", 2, .start_ticks = 1500}}}, "a 11"},
    /* A title is cut down to the program. */
    {{{{1, 0, "/bin/foo --pw=x", 2}, {2, 0, " ", 5}}}, "foo 2"},
};

static struct fs_io_rows rows_of(const struct process *processes, int64_t time_ns)
{
    struct fs_io_rows rows = {alloc_zeroed(PROCESSES, sizeof *rows.items), .time_ns = time_ns};
    for (; rows.count < PROCESSES && processes[rows.count].pid != 0; rows.count++) {
        const struct process *process = &processes[rows.count];
        struct fs_io_row *row = &rows.items[rows.count];
        *row = (struct fs_io_row){process->pid, process->parent, process->start_ticks,
                                  .stat = {.start_ticks = process->start_ticks,
                                           .user_ns = process->own * SECOND,
                                           .children_ns = process->children * SECOND,
                                           .is_running = process->state == 'R'}};
        snprintf(row->stat.command, sizeof row->stat.command, "%s", process->name);
    }
    return rows;
}

START_TEST(time_goes_to_programs)
{
    struct programs programs = {0};
    struct fs_io_rows before = {0};
    for (int64_t i = 0; i < SAMPLES; i++) {
        struct fs_io_rows now = rows_of(cases[_i].samples[i], (i + 1) * 10 * SECOND);
        program_times_add(&programs, &before, &now);
        free(before.items);
        before = now;
    }
    struct text found = {0};
    for (size_t i = 0; i < programs.count; i++)
        text_append_format(&found, "%s%s %s%g", i > 0 ? " " : "", programs.items[i].name,
                           program_is_estimate(&programs.items[i]) ? "~" : "",
                           (double)programs.items[i].cpu_ns / SECOND);
    ck_assert_str_eq(text_string(&found), cases[_i].seconds);
    text_free(&found);
    free(before.items);
    programs_free(&programs);
}
END_TEST

START_TEST(no_name_can_forge_an_entry)
{
    struct program hostile = {"a:9,b;J 1%41\t\xff", 7, 7};
    struct text list = {0};
    program_append(&list, &hostile);
    ck_assert_str_eq(list.data, "a%3A9%2Cb%3BJ%201%2541%09%FF:~7");
    struct program read;
    const char *at = list.data;
    ck_assert(program_next(&at, &read));
    ck_assert_str_eq(read.name, hostile.name);
    ck_assert(!program_next(&at, &read));
    text_free(&list);
}
END_TEST

START_TEST(a_full_list_keeps_the_largest)
{
    struct programs programs = {0};
    for (uint64_t i = 1; i <= 1000; i++) {
        struct program program = {.cpu_ns = i * 5 % 1001};
        snprintf(program.name, sizeof program.name, "p%d", (int)i);
        programs_add(&programs, &program);
    }
    programs_add(&programs, &(struct program){"late", 2000});
    programs_raise(&programs, &(struct program){"late", 1500});
    ck_assert_uint_eq(programs.count, 32);
    ck_assert_str_eq(programs.items[0].name, "late");
    ck_assert_uint_eq(programs.items[0].cpu_ns, 2000);
    ck_assert_uint_eq(programs.items[1].cpu_ns, 1000);
    programs_free(&programs);
}
END_TEST

SUITE(programs)
{
    ADD_TABLE(tests, time_goes_to_programs, cases);
    tcase_add_test(tests, no_name_can_forge_an_entry);
    tcase_add_test(tests, a_full_list_keeps_the_largest);
}
