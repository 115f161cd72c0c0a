#include "agent/cgroup/files.h"
#include "support.h"

#include <string.h>

enum version { V1, V2 };
enum { NO_VALUE = 0xabad };

static const struct field_case {
    enum version version;
    enum field field;
    uint64_t value;
    const char *files[4]; /* a name, its text, and perhaps another pair */
} fields[] = {
    {V2, FIELD_CPU_USAGE, 5000, {"cpu.stat", "usage_usec 5\nuser_usec 3\n"}},
    {V2, FIELD_THROTTLED_TIME, 2000, {"cpu.stat", "nr_throttled 1\nthrottled_usec 2\n"}},
    {V1, FIELD_THROTTLED_TIME, 2, {"cpu.stat", "nr_throttled 1\nthrottled_time 2\n"}},
    {V2, FIELD_THROTTLED_COUNT, NO_VALUE, {"cpu.stat", "usage_usec 5\n"}},

    {V2, FIELD_NEEDED, 9, {"memory.stat", "anon 1\nfile 9\nshmem 8\n"}},
    {V2, FIELD_CACHE, 1, {"memory.stat", "anon 1\nfile 9\nshmem 8\n"}},
    {V2, FIELD_CACHE, 0, {"memory.stat", "file 8\nshmem 9\n"}},
    {V2, FIELD_CACHE, NO_VALUE, {"memory.stat", "file 8\nshmem ?\n"}},
    {V2, FIELD_NEEDED, 4, {"memory.stat", "anon 4\nshmem 0\nanon_thp 3\n"}},
    {V2, FIELD_NEEDED, NO_VALUE, {"memory.stat", "anon 4\n"}},
    {V1, FIELD_ANON, 2, {"memory.stat", "rss 0\nrss_huge 1\ntotal_rss_huge 1\ntotal_rss 2\n"}},
    {V1, FIELD_CACHE, 5, {"memory.stat", "cache 0\ntotal_cache 8\ntotal_shmem 3\n"}},
    {V2, FIELD_MAPPED, 6, {"memory.stat", "file 9\nfile_mapped 6\nfile_dirty 1\n"}},
    {V1, FIELD_MAPPED, 6, {"memory.stat", "mapped_file 2\ntotal_mapped_file 6\n"}},
    {V2, FIELD_MINOR_FAULTS, 7, {"memory.stat", "pgfault 10\npgmajfault 3\n"}},
    {V1, FIELD_MINOR_FAULTS, 7, {"memory.stat", "total_pgfault 10\ntotal_pgmajfault 3\n"}},

    {V1, FIELD_SWAP_USAGE, 0, {"memory.usage_in_bytes", "10", "memory.memsw.usage_in_bytes", "10"}},
    {V1, FIELD_SWAP_USAGE, 2, {"memory.usage_in_bytes", "10", "memory.memsw.usage_in_bytes", "12"}},
    {V1, FIELD_SWAP_USAGE, 0, {"memory.usage_in_bytes", "10", "memory.memsw.usage_in_bytes", "9"}},
    {V1, FIELD_SWAP_USAGE, NO_VALUE, {"memory.usage_in_bytes", "10"}},
    {V2, FIELD_SWAP_USAGE, 3, {"memory.current", "10", "memory.swap.current", "3"}},
    {V1,
     FIELD_SWAP_LIMIT,
     0,
     {"memory.stat", "hierarchical_memory_limit 8\nhierarchical_memsw_limit 8\n"}},
    {V1,
     FIELD_SWAP_LIMIT,
     UNLIMITED,
     {"memory.stat",
      "hierarchical_memory_limit 8\nhierarchical_memsw_limit 9223372036854771712\n"}},
    {V1, FIELD_SWAP_LIMIT, NO_VALUE, {"memory.stat", "hierarchical_memory_limit 8\n"}},

    {V1, FIELD_LIMIT_HITS, 5, {"memory.failcnt", "2", "memory.memsw.failcnt", "3"}},
    {V1, FIELD_LIMIT_HITS, 2, {"memory.failcnt", "2"}},
    {V2, FIELD_LIMIT_HITS, 40, {"memory.events", "high 9\nmax 40\noom 2\noom_kill 1\n"}},
    {V2, FIELD_OOM_KILLS, 1, {"memory.events", "max 40\noom 2\noom_kill 1\noom_group_kill 0\n"}},
    {V1, FIELD_OOM_KILLS, NO_VALUE, {"memory.oom_control", "oom_kill_disable 0\nunder_oom 0\n"}},

    {V2, FIELD_CPU_QUOTA, 2500000, {"cpu.max", "250000 100000\n"}},
    {V2, FIELD_CPU_QUOTA, UNLIMITED, {"cpu.max", "max 100000\n"}},
    {V2, FIELD_CPU_QUOTA, UNLIMITED, {"cpu.max", "1000 0\n"}},
    {V2, FIELD_CPU_QUOTA, NO_VALUE, {"cpu.max", "1000\n"}},
    {V1, FIELD_CPU_QUOTA, 500000, {"cpu.cfs_quota_us", "50000", "cpu.cfs_period_us", "100000"}},
    {V1, FIELD_CPU_QUOTA, UNLIMITED, {"cpu.cfs_quota_us", "-1", "cpu.cfs_period_us", "100000"}},
};

static const struct cgroup_file *find_file(const char *name, enum version version)
{
    size_t i = 0;
    while (strcmp(cgroup_files[i].name, name) != 0 || cgroup_files[i].unified != (version == V2))
        ck_assert_uint_lt(++i, cgroup_file_count);
    return &cgroup_files[i];
}

START_TEST(field_from_files)
{
    const struct field_case *row = &fields[_i];
    field_set wanted = fields_with_operands(FIELD_BIT(row->field), row->version == V1);
    struct sample sample = {0};
    for (size_t i = 0; i < COUNT_OF(row->files) && row->files[i] != NULL; i += 2) {
        const struct cgroup_file *file = find_file(row->files[i], row->version);
        file->parse(row->files[i + 1], file->keys, wanted, &sample);
    }
    fields_derive(wanted, &sample);
    bool found = (sample.found & FIELD_BIT(row->field)) != 0;
    ck_assert_uint_eq(found ? sample.values[row->field] : NO_VALUE, row->value);
}
END_TEST

/* v1's memory.stat has the longest row. */
START_TEST(a_row_takes_any_number_of_keys)
{
    const struct cgroup_file *file = find_file("memory.stat", V1);
    struct text content = {0};
    size_t count = 0;
    for (; file->keys[count].key != NULL; count++)
        text_append_format(&content, "%s %zu\n", file->keys[count].key, count + 1);
    ck_assert_uint_ge(count, 8);

    struct sample sample = {0};
    file->parse(content.data, file->keys, UINT64_MAX, &sample);
    ck_assert_uint_eq((size_t)__builtin_popcountll(sample.found), count);
    for (size_t i = 0; i < count; i++)
        ck_assert_uint_eq(sample.values[file->keys[i].field], i + 1);
    text_free(&content);
}
END_TEST

START_TEST(a_result_shares_the_fate_of_its_operands)
{
    field_set wanted = fields_with_operands(FIELDS(NEEDED) | FIELDS(CACHE), false);
    struct sample sample = {
        .found = FIELDS(SHMEM), .interrupted = FIELDS(ANON), .failed = FIELDS(FILE)};
    fields_derive(wanted, &sample);
    ck_assert_uint_eq(sample.found, FIELDS(SHMEM));
    ck_assert_uint_eq(sample.interrupted, FIELDS(ANON) | FIELDS(NEEDED));
    ck_assert_uint_eq(sample.failed, FIELDS(FILE) | FIELDS(CACHE));
}
END_TEST

START_TEST(v2_swap_needs_no_other_file)
{
    ck_assert_uint_eq(fields_with_operands(FIELDS(SWAP_USAGE), false), FIELDS(SWAP_USAGE));
}
END_TEST

SUITE(files)
{
    ADD_TABLE(tests, field_from_files, fields);
    tcase_add_test(tests, a_row_takes_any_number_of_keys);
    tcase_add_test(tests, a_result_shares_the_fate_of_its_operands);
    tcase_add_test(tests, v2_swap_needs_no_other_file);
}
