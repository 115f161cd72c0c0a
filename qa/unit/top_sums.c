#include "jobs/top/sums.h"
#include "support.h"

#define NUMBER(row, field) (row).run.values[FIELD_##field].number
#define TEXT(row, field) (row).run.values[FIELD_##field].text

/* A job on a node of its own, with two CPUs. */
static struct row part(double cpus_used)
{
    static const char *const hosts[] = {"n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8"};
    static size_t made;
    struct row row = {.cpus_used = cpus_used, .watts = NAN, .gpu_utilization = NAN};
    run_init(&row.run, RUN_JOB);
    TEXT(row, HOST) = hosts[made++ % COUNT_OF(hosts)];
    TEXT(row, JOB) = "7";
    TEXT(row, STATE) = "running";
    TEXT(row, CPUS_SOURCE) = "hook";
    NUMBER(row, UID) = 1000;
    NUMBER(row, START) = 100;
    NUMBER(row, CPU) = 10;
    NUMBER(row, CPUS_ALLOCATED) = 2;
    NUMBER(row, MEMORY_NEEDED) = 1;
    NUMBER(row, MEMORY_LIMIT) = 4;
    return row;
}

static struct row missing_part(void)
{
    struct row row = part(0);
    TEXT(row, STATE) = STATE_MISSING;
    row_forget_figures(&row);
    return row;
}

static struct row ended_part(int64_t start_ns, int64_t end_ns)
{
    struct row row = part(NAN);
    TEXT(row, STATE) = "ended";
    NUMBER(row, START) = start_ns;
    NUMBER(row, END) = end_ns;
    return row;
}

static void set_devices(struct row *row, int64_t energy_uj, int64_t is_estimate, double watts,
                        int64_t gpus, double utilization, int64_t gpu_bytes)
{
    NUMBER(*row, ENERGY) = energy_uj;
    NUMBER(*row, ENERGY_ESTIMATE) = is_estimate;
    NUMBER(*row, GPUS_LISTED) = gpus;
    NUMBER(*row, GPU_MEMORY_USED) = gpu_bytes;
    row->watts = watts;
    row->gpu_utilization = utilization;
}

static struct rows sums;

static const struct row *sum_up(const struct row *parts, size_t count, bool unheard,
                                size_t expected)
{
    static struct row copies[4];
    memcpy(copies, parts, count * sizeof *parts);
    rows_free(&sums);
    sums_build(&sums, &(struct rows){.items = copies, .count = count}, unheard);
    ck_assert_uint_eq(sums.count, expected);
    return sums.items;
}

#define SUM_UP(parts, expected) sum_up(parts, COUNT_OF(parts), false, expected)
#define assert_near(value, expected) ck_assert(fabs((value) - (expected)) < 1e-9)

START_TEST(imbalance_is_of_each_node_s_own_allocation)
{
    struct row parts[] = {part(2), part(1), part(0)};
    const struct row *sum = SUM_UP(parts, 1);
    assert_near(sum->cpus_used, 3);
    assert_near(row_cpu_efficiency(sum), 0.5);
    assert_near(sum->spread.imbalance, 0.5);

    struct row uneven[] = {part(2), part(8)};
    NUMBER(uneven[1], CPUS_ALLOCATED) = 8;
    assert_near(SUM_UP(uneven, 1)->spread.imbalance, 0);
    ck_assert(isnan(sum_up(parts, 1, false, 1)->spread.imbalance));
    struct row idle[] = {part(0.001), part(0)};
    ck_assert(isnan(SUM_UP(idle, 1)->spread.imbalance));
}
END_TEST

START_TEST(missing_node_spoils_neither_efficiency_nor_counter)
{
    struct row parts[] = {part(2), missing_part(), part(2)};
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert(sum->spread.partial);
    ck_assert_str_eq(TEXT(*sum, STATE), "running");
    ck_assert_int_eq(sum->spread.reported, 2);
    ck_assert_int_eq(NUMBER(*sum, CPU), UNKNOWN);
    assert_near(row_cpu_efficiency(sum), 1);
    assert_near(sum->spread.imbalance, 0);

    sum = sum_up(parts + 1, 1, false, 1);
    ck_assert(isnan(sum->cpus_used) && isnan(sum->watts));
    ck_assert_int_eq(NUMBER(*sum, MEMORY_NEEDED), UNKNOWN);
    ck_assert_int_eq(NUMBER(*sum, OOM_KILLS), UNKNOWN);
}
END_TEST

START_TEST(node_without_a_rate_makes_the_sum_partial)
{
    struct row parts[] = {part(2), part(NAN)};
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert(sum->spread.partial);
    assert_near(row_cpu_efficiency(sum), 1);
    parts[0].cpus_used = NAN;
    ck_assert(isnan(SUM_UP(parts, 1)->cpus_used));
}
END_TEST

START_TEST(host_never_heard_matters_unless_all_nodes_are_found)
{
    struct row parts[] = {part(1), part(1)};
    ck_assert(!sum_up(parts, 2, false, 1)->spread.partial);
    ck_assert(sum_up(parts, 2, true, 1)->spread.partial);
    NUMBER(parts[1], NODES) = 2;
    ck_assert(!sum_up(parts, 2, true, 1)->spread.partial);
    NUMBER(parts[1], NODES) = 3;
    ck_assert(sum_up(parts, 2, false, 1)->spread.partial);
}
END_TEST

START_TEST(figure_that_one_node_lacks_is_unknown)
{
    struct row parts[] = {part(1), part(1)};
    NUMBER(parts[0], MEMORY_LIMIT) = UNKNOWN;
    parts[0].watts = 100;
    NUMBER(parts[0], CPU) = INT64_MAX;
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert_int_eq(NUMBER(*sum, MEMORY_LIMIT), UNKNOWN);
    ck_assert_int_eq(NUMBER(*sum, CPU), UNKNOWN);
    ck_assert(isnan(sum->watts));
    assert_near(row_memory_share(sum), 0.25);
}
END_TEST

START_TEST(devices_add_up)
{
    struct row parts[] = {part(1), part(1), part(1)};
    set_devices(&parts[0], 1, 0, 100, 3, 1.0, 30);
    set_devices(&parts[1], 2, 1, 200, 1, 0.2, 10);
    set_devices(&parts[2], 4, 0, 50, UNKNOWN, NAN, UNKNOWN);
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert_int_eq(NUMBER(*sum, ENERGY), 7);
    ck_assert_int_eq(NUMBER(*sum, ENERGY_ESTIMATE), 1);
    ck_assert_int_eq(NUMBER(*sum, GPU_MEMORY_USED), 40);
    assert_near(sum->watts, 350);
    assert_near(sum->gpu_utilization, 0.8);
}
END_TEST

START_TEST(part_that_has_ended_counts_only_in_totals)
{
    struct row parts[] = {ended_part(90, 200), part(1)};
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert(!sum->spread.partial);
    ck_assert_int_eq(NUMBER(*sum, CPU), 20);
    ck_assert_int_eq(NUMBER(*sum, MEMORY_NEEDED), 1);
    ck_assert_int_eq(NUMBER(*sum, START), 90);
    ck_assert_int_eq(NUMBER(*sum, END), UNKNOWN);
}
END_TEST

START_TEST(node_on_which_the_job_came_and_went_counts_once)
{
    static const char node[] = "node2";
    struct row parts[] = {part(1), ended_part(110, 120), ended_part(130, 140), part(1)};
    NUMBER(parts[0], NODES) = 2;
    TEXT(parts[1], HOST) = TEXT(parts[2], HOST) = TEXT(parts[3], HOST) = node;
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert_int_eq(sum->spread.reported, 2);
    ck_assert_int_eq(NUMBER(*sum, CPU), 40);

    parts[3] = missing_part();
    TEXT(parts[3], HOST) = node;
    sum = SUM_UP(parts, 1);
    ck_assert_int_eq(sum->spread.reported, 1);
    ck_assert(sum->spread.partial);
    ck_assert_int_eq(NUMBER(*sum, CPU), UNKNOWN);

    parts[0] = ended_part(100, 150);
    ck_assert_int_eq(NUMBER(*sum_up(parts, 3, false, 1), CPUS_ALLOCATED), 4);
}
END_TEST

START_TEST(same_id_is_not_always_the_same_job)
{
    struct row parts[] = {part(1), part(1), part(1)};
    TEXT(parts[0], CLUSTER) = "north";
    NUMBER(parts[1], UID) = UNKNOWN;
    SUM_UP(parts, 1);
    NUMBER(parts[2], UID) = 1001;
    SUM_UP(parts, 2);
    /* The one that names no cluster could be in either. */
    parts[2] = part(1);
    TEXT(parts[2], CLUSTER) = "south";
    SUM_UP(parts, 3);

    struct row requeued[] = {part(1), ended_part(10, 50), ended_part(11, 51)};
    SUM_UP(requeued, 2);
    struct row attempts[] = {part(1), missing_part()};
    NUMBER(attempts[0], ATTEMPT) = 2;
    NUMBER(attempts[1], ATTEMPT) = 1;
    SUM_UP(attempts, 2);
}
END_TEST

START_TEST(step_is_partial_with_its_job_unless_it_is_the_script)
{
    struct row parts[] = {part(1), part(1), part(1), missing_part()};
    parts[1].parent = parts[2].parent = &parts[0];
    TEXT(parts[1], STEP) = "0";
    TEXT(parts[2], STEP) = "batch";
    const struct row *rows = SUM_UP(parts, 3);
    ck_assert(rows[1].parent == rows && rows[1].spread.partial);
    ck_assert(rows[2].parent == rows && !rows[2].spread.partial);
}
END_TEST

START_TEST(account_is_the_hook_s)
{
    struct row parts[] = {part(1), part(1)};
    TEXT(parts[0], ACCOUNT) = "forged";
    TEXT(parts[0], ACCOUNT_SOURCE) = "environment";
    TEXT(parts[1], ACCOUNT) = "physics";
    TEXT(parts[1], ACCOUNT_SOURCE) = "hook";
    ck_assert_str_eq(TEXT(*SUM_UP(parts, 1), ACCOUNT), "physics");
}
END_TEST

SUITE(top_sums)
{
    tcase_add_test(tests, account_is_the_hook_s);
    tcase_add_test(tests, imbalance_is_of_each_node_s_own_allocation);
    tcase_add_test(tests, missing_node_spoils_neither_efficiency_nor_counter);
    tcase_add_test(tests, node_without_a_rate_makes_the_sum_partial);
    tcase_add_test(tests, host_never_heard_matters_unless_all_nodes_are_found);
    tcase_add_test(tests, figure_that_one_node_lacks_is_unknown);
    tcase_add_test(tests, devices_add_up);
    tcase_add_test(tests, part_that_has_ended_counts_only_in_totals);
    tcase_add_test(tests, node_on_which_the_job_came_and_went_counts_once);
    tcase_add_test(tests, same_id_is_not_always_the_same_job);
    tcase_add_test(tests, step_is_partial_with_its_job_unless_it_is_the_script);
}
