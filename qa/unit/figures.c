#include "agent/tracker/figures.h"
#include "support.h"

/* What happens to a field: a number is a read that finds it. */
enum { INTERRUPTED = -1, FAULTY = -2, ABSENT = -3, REPLACED = -4, WITHDRAWN = -5, NO_VALUE = -6 };

static const struct story_case {
    enum field field;
    int64_t events[4]; /* up to the first 0 */
    int64_t current;
} stories[] = {
    {FIELD_CPU_USAGE, {5, 9}, 9},
    {FIELD_CPU_USAGE, {9, 5}, 9},
    {FIELD_MEMORY_PEAK, {9, 5}, 9},
    {FIELD_MEMORY_USAGE, {9, 5}, 5},
    {FIELD_MEMORY_LIMIT, {9, 5}, 5},
    {FIELD_CPU_USAGE, {9, INTERRUPTED}, 9},
    {FIELD_MEMORY_USAGE, {9, INTERRUPTED}, 9},
    {FIELD_CPU_USAGE, {INTERRUPTED}, NO_VALUE},
    {FIELD_CPU_USAGE, {9, FAULTY}, NO_VALUE},
    {FIELD_CPU_USAGE, {9, ABSENT}, NO_VALUE},
    {FIELD_CPU_USAGE, {9, FAULTY, 5}, 9},
    {FIELD_CPU_USAGE, {9, WITHDRAWN, INTERRUPTED}, NO_VALUE},
    {FIELD_CPU_USAGE, {9, REPLACED, 1, 2}, 11},
    {FIELD_CPU_USAGE, {9, REPLACED, REPLACED, 2}, 11},
    {FIELD_MEMORY_PEAK, {9, REPLACED, 5}, 9},
    {FIELD_MEMORY_USAGE, {9, REPLACED, 5}, 5},
};

static void apply(struct figures *figures, enum field field, int64_t event)
{
    field_set bit = FIELD_BIT(field);
    struct sample sample = {.found = event > 0 ? bit : 0,
                            .interrupted = event == INTERRUPTED ? bit : 0,
                            .failed = event == FAULTY ? bit : 0};
    sample.values[field] = (uint64_t)event;
    if (event == REPLACED)
        figures_carry(figures, bit);
    else if (event == WITHDRAWN)
        figures_unset(figures, bit);
    else
        figures_merge(figures, bit, &sample);
}

START_TEST(story_of_a_field)
{
    const struct story_case *row = &stories[_i];
    struct figures figures = {0};
    for (size_t i = 0; i < COUNT_OF(row->events) && row->events[i] != 0; i++)
        apply(&figures, row->field, row->events[i]);
    apply(&figures, FIELD_PIDS, 1); /* a read of another field changes nothing */
    int64_t value = (int64_t)figures.values[row->field];
    ck_assert_int_eq(figures_has(&figures, row->field) ? value : NO_VALUE, row->current);
    figures_free(&figures);
}
END_TEST

static void merge_lists(struct figures *figures, const char *percpu, uint32_t minor, uint64_t bytes)
{
    struct sample sample = {.found = FIELDS(PERCPU) | FIELDS_IO, .percpu = cpu_times_from(percpu)};
    io_table_row(&sample.io, 8U << 20 | minor)->counters[IO_READ_BYTES] = bytes;
    figures_merge(figures, FIELDS_ALL, &sample);
    sample_free(&sample);
}

START_TEST(no_cpu_or_device_falls_or_goes)
{
    struct figures figures = {0};
    merge_lists(&figures, "0:5,1:5", 0, 100);
    merge_lists(&figures, "1:4,2:1", 16, 7);
    merge_lists(&figures, "2:2", 0, 50);
    assert_cpu_times(&figures.percpu, "0:5,1:5,2:2");
    assert_io_table(&figures.io, "8:0=100,0,0,0;8:16=7,0,0,0;");

    figures_carry(&figures, FIELDS_ALL);
    merge_lists(&figures, "1:1,3:1", 0, 1);
    assert_cpu_times(&figures.percpu, "0:5,1:6,2:2,3:1");
    assert_io_table(&figures.io, "8:0=101,0,0,0;8:16=7,0,0,0;");
    figures_free(&figures);
}
END_TEST

START_TEST(the_cpu_list_follows_the_latest_read)
{
    static const char *const lists[] = {"0-3", "0-3", "2"};
    struct figures figures = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct sample sample = {.found = FIELDS(CPU_COUNT)};
        text_append(&sample.cpu_list, lists[i]);
        figures_merge(&figures, FIELDS(CPU_COUNT), &sample);
        sample_free(&sample);
        ck_assert_str_eq(figures.cpu_list, lists[i]);
    }
    figures_free(&figures);
}
END_TEST

SUITE(figures)
{
    ADD_TABLE(tests, story_of_a_field, stories);
    tcase_add_test(tests, no_cpu_or_device_falls_or_goes);
    tcase_add_test(tests, the_cpu_list_follows_the_latest_read);
}
