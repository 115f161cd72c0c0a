#include "agent/cgroup/files.h"
#include "support.h"

#include <unistd.h>

enum outcome { FOUND, ABSENT, FAULTY };

static void assert_outcome(const struct sample *sample, enum field field, enum outcome outcome)
{
    ck_assert_int_eq((sample->found & FIELD_BIT(field)) != 0, outcome == FOUND);
    ck_assert_int_eq((sample->failed & FIELD_BIT(field)) != 0, outcome == FAULTY);
}

#define PRESSURE(kind, total) kind " avg10=1.00 avg60=0.20 avg300=0.03 total=" total "\n"

static const struct number_case {
    file_parser *parse;
    const char *key;
    enum file_unit unit;
    const char *text;
    enum outcome outcome;
    uint64_t value;
} numbers[] = {
    {parse_numbers, "", UNIT_PLAIN, "4096\n", FOUND, 4096},
    {parse_numbers, "", UNIT_PLAIN, "0", FOUND, 0},
    {parse_numbers, "", UNIT_PLAIN, " 7 \n", FOUND, 7},
    {parse_numbers, "", UNIT_PLAIN, "18446744073709551615\n", FOUND, UINT64_MAX},
    {parse_numbers, "", UNIT_PLAIN, "18446744073709551616\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "-1\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "max\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "12k\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "1.5\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "0x10\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "1 2\n", FAULTY},
    {parse_numbers, "", UNIT_PLAIN, "", FAULTY},
    {parse_numbers, "", UNIT_MICROSECONDS, "3\n", FOUND, 3000},
    {parse_numbers, "", UNIT_MICROSECONDS, "18446744073709552\n", FAULTY},
    {parse_numbers, "", UNIT_TICKS, "18446744073709551615\n", FAULTY},
    {parse_numbers, "", UNIT_LIMIT, "4294967296\n", FOUND, 4 * GIB},
    {parse_numbers, "", UNIT_LIMIT, "0\n", FOUND, 0},
    {parse_numbers, "", UNIT_LIMIT, "max\n", FOUND, UNLIMITED},
    {parse_numbers, "", UNIT_LIMIT, "-1\n", FOUND, UNLIMITED},
    {parse_numbers, "", UNIT_LIMIT, "9223372036854771712\n", FOUND, UNLIMITED},
    {parse_numbers, "", UNIT_LIMIT, "9223372036854710272\n", FOUND, UNLIMITED},
    {parse_numbers, "", UNIT_LIMIT, "18446744073709551615\n", FOUND, UNLIMITED},
    {parse_numbers, "", UNIT_LIMIT, "maximum\n", FAULTY},
    {parse_numbers, "", UNIT_LIMIT, "-12\n", FAULTY},

    {parse_keyed, "anon", UNIT_PLAIN, "anon 1\nfile 2\n", FOUND, 1},
    {parse_keyed, "file", UNIT_PLAIN, "anon 1\nfile 2", FOUND, 2},
    {parse_keyed, "anon", UNIT_PLAIN, "anon_thp 3\ninactive_anon 5\nanon 4\n", FOUND, 4},
    {parse_keyed, "oom_kill", UNIT_PLAIN, "oom_kill_disable 1\noom_kill 0\n", FOUND, 0},
    {parse_keyed, "anon", UNIT_PLAIN, "new_key a=1 b=2\nanon 4\n", FOUND, 4},
    {parse_keyed, "anon", UNIT_PLAIN, "file x\nanon 4\n", FOUND, 4},
    {parse_keyed, "anon", UNIT_PLAIN, "anon_thp 3\n", ABSENT},
    {parse_keyed, "anon", UNIT_PLAIN, "anon\nfile 2\n", FAULTY},
    {parse_keyed, "anon", UNIT_PLAIN, "anon -4\n", FAULTY},
    {parse_keyed, "anon", UNIT_PLAIN, "anon 4 kB\n", FAULTY},
    {parse_keyed, "anon", UNIT_PLAIN, "\xff\xfe no pairs here\n", FAULTY},

    {parse_pressure, "some", UNIT_PLAIN, PRESSURE("some", "12") PRESSURE("full", "5"), FOUND, 12},
    {parse_pressure, "full", UNIT_PLAIN, PRESSURE("some", "12") PRESSURE("full", "5"), FOUND, 5},
    {parse_pressure, "full", UNIT_PLAIN, PRESSURE("some", "12"), ABSENT},
    {parse_pressure, "some", UNIT_PLAIN, "some avg10=0.00\n" PRESSURE("full", "5"), FAULTY},
    {parse_pressure, "some", UNIT_PLAIN, PRESSURE("some", "x"), FAULTY},
    {parse_pressure, "full", UNIT_PLAIN, "12\n", FAULTY},

    {parse_cpu_list, "", UNIT_PLAIN, "0-3,64-67\n", FOUND, 8},
    {parse_cpu_list, "", UNIT_PLAIN, "\n", ABSENT},
    {parse_cpu_list, "", UNIT_PLAIN, "3-0\n", FAULTY},
};

static struct sample parse_one(file_parser *parse, struct file_key key, const char *text)
{
    struct sample sample = {0};
    parse(text, (struct file_key[]){key, {0}}, FIELDS_ALL, &sample);
    return sample;
}

START_TEST(one_number)
{
    const struct number_case *row = &numbers[_i];
    struct sample sample =
        parse_one(row->parse, (struct file_key){row->key, FIELD_ANON, row->unit}, row->text);
    assert_outcome(&sample, FIELD_ANON, row->outcome);
    ck_assert_uint_eq(sample.values[FIELD_ANON], row->value);
    sample_free(&sample);
}
END_TEST

START_TEST(a_second_of_ticks)
{
    struct text text = {0};
    text_append_number(&text, (uint64_t)sysconf(_SC_CLK_TCK));
    struct sample sample =
        parse_one(parse_numbers, (struct file_key){"", FIELD_CPU_USER, UNIT_TICKS}, text.data);
    ck_assert_uint_eq(sample.values[FIELD_CPU_USER], 1000000000);
    text_free(&text);
}
END_TEST

START_TEST(a_error_costs_one_field_and_only_wanted_ones_are_stored)
{
    const struct file_key keys[] = {
        {"anon", FIELD_ANON}, {"file", FIELD_FILE}, {"shmem", FIELD_SHMEM}, {0}};
    struct sample sample = {0};
    parse_keyed("anon ?\nfile 2\nshmem 3\n", keys, FIELDS(ANON) | FIELDS(SHMEM), &sample);
    ck_assert_uint_eq(sample.failed, FIELDS(ANON));
    ck_assert_uint_eq(sample.found, FIELDS(SHMEM));
    ck_assert_uint_eq(sample.values[FIELD_SHMEM], 3);
}
END_TEST

static const struct percpu_case {
    const char *text;
    const char *times; /* null if malformed */
    uint64_t sum;
} percpus[] = {
    {"5 0 0 7 \n", "0:5,3:7", 12}, {"0 0 \n", "", 0}, {"9", "0:9", 9}, {"5 x 7\n"}, {"5 -7\n"},
    {"18446744073709551615 1\n"},
};

START_TEST(per_cpu_times)
{
    const struct percpu_case *row = &percpus[_i];
    struct sample sample = parse_one(parse_percpu, (struct file_key){"", FIELD_PERCPU}, row->text);
    assert_outcome(&sample, FIELD_PERCPU, row->times != NULL ? FOUND : FAULTY);
    assert_outcome(&sample, FIELD_CPU_USAGE, row->times != NULL ? FOUND : ABSENT);
    ck_assert_uint_eq(sample.values[FIELD_CPU_USAGE], row->sum);
    if (row->times != NULL)
        assert_cpu_times(&sample.percpu, row->times);
    sample_free(&sample);
}
END_TEST

START_TEST(too_many_cpus)
{
    struct text text = {0};
    for (size_t cpu = 0; cpu <= MAX_CPUS; cpu++)
        text_append(&text, "0 ");
    struct sample sample = parse_one(parse_percpu, (struct file_key){"", FIELD_PERCPU}, text.data);
    assert_outcome(&sample, FIELD_PERCPU, FAULTY);
    text_free(&text);
}
END_TEST

static const struct io_case {
    file_parser *parse;
    enum field field;
    const char *text;
    const char *table; /* null if malformed */
} ios[] = {
    {parse_io_stat, FIELD_IO_BYTES, "8:0 rbytes=1 wbytes=2 rios=3 wios=4 dbytes=5 dios=6\n",
     "8:0=1,2,3,4;"},
    {parse_io_stat, FIELD_IO_BYTES, "8:0 wios=4 cost.usage=9 depth=max\n\n259:70000 rbytes=1",
     "8:0=0,0,0,4;259:70000=1,0,0,0;"},
    {parse_io_stat, FIELD_IO_BYTES, "253:1 8:16 rbytes=1\n", "8:16=1,0,0,0;"},
    {parse_io_stat, FIELD_IO_BYTES, "", ""},
    {parse_io_stat, FIELD_IO_BYTES, "sda rbytes=1\n"},
    {parse_io_stat, FIELD_IO_BYTES, "8:0 rbytes=\n"},
    {parse_io_stat, FIELD_IO_BYTES, "4096:0 rbytes=1\n"},
    {parse_blkio_table, FIELD_IO_BYTES,
     "8:0 Read 1\n8:0 Write 2\n8:0 Sync 3\n8:0 Total 3\nTotal 3\n", "8:0=1,2,0,0;"},
    {parse_blkio_table, FIELD_IO_OPS, "8:0 Read 1\n8:16 Write 2\nTotal 3\n",
     "8:0=0,0,1,0;8:16=0,0,0,2;"},
    {parse_blkio_table, FIELD_IO_OPS, "Total 0\n", ""},
    {parse_blkio_table, FIELD_IO_OPS, "8:0 Read many\n"},
    {parse_blkio_table, FIELD_IO_OPS, "8 Read 1\n"},
};

START_TEST(block_io)
{
    const struct io_case *row = &ios[_i];
    struct sample sample = parse_one(row->parse, (struct file_key){"", row->field}, row->text);
    assert_outcome(&sample, row->field, row->table != NULL ? FOUND : FAULTY);
    if (row->table != NULL)
        assert_io_table(&sample.io, row->table);
    sample_free(&sample);
}
END_TEST

SUITE(parse)
{
    ADD_TABLE(tests, one_number, numbers);
    tcase_add_test(tests, a_second_of_ticks);
    tcase_add_test(tests, a_error_costs_one_field_and_only_wanted_ones_are_stored);
    ADD_TABLE(tests, per_cpu_times, percpus);
    tcase_add_test(tests, too_many_cpus);
    ADD_TABLE(tests, block_io, ios);
}
