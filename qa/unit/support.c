#include "support.h"

#include "agent/cgroup/sample.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *scratch_folder;

void assert_text(struct text *text, const char *expected)
{
    ck_assert_str_eq(text_string(text), expected);
    text_free(text);
}

void assert_cpu_times(const struct cpu_times *times, const char *expected)
{
    struct text text = {0};
    cpu_times_format(times, &text);
    assert_text(&text, expected);
}

struct cpu_times cpu_times_from(const char *text)
{
    struct cpu_times times = {0};
    ck_assert(cpu_times_parse(text, &times));
    return times;
}

void assert_io_table(const struct io_table *table, const char *expected)
{
    struct text text = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct device_io *row = &table->items[i];
        text_append_format(&text, "%u:%u=", row->device >> 20, row->device & 0xfffff);
        for (size_t counter = 0; counter < IO_COUNTER_COUNT; counter++) {
            text_append_number(&text, row->counters[counter]);
            text_append(&text, counter + 1 < IO_COUNTER_COUNT ? "," : ";");
        }
    }
    assert_text(&text, expected);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return (*seed >> 8) % bound;
}

static void enter_scratch_folder(void)
{
    const char *parent = getenv("TMPDIR");
    scratch_folder = alloc_format("%s/unit.XXXXXX", parent != NULL ? parent : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(scratch_folder));
    ck_assert_int_eq(chdir(scratch_folder), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void remove_scratch_folder(void)
{
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert_int_eq(nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    free(scratch_folder);
}

void use_scratch_folder(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
}

void write_file(const char *path, const char *bytes, size_t length)
{
    /* ext4 flushes a file that is truncated and written again, which is slow. */
    unlink(path);
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes, 1, length, file), length);
    ck_assert_int_eq(fclose(file), 0);
}
