#include "jobs/top/sums.h"
#include "support.h"

/* A job on one node, with two CPUs. */
static struct row part(double cpus_used)
{
    return (struct row){.job = {.id = "7", .uid = 1000, .attempt = UNKNOWN},
                        .id = "7",
                        .state = "running",
                        .start_ns = 100,
                        .end_ns = UNKNOWN,
                        .cpu_ns = 10,
                        .cpus_used = cpus_used,
                        .allocation = {2, CPUS_FROM_HOOK},
                        .needed_bytes = 1,
                        .limit_bytes = 4,
                        .nodes = UNKNOWN,
                        .devices = NO_DEVICES};
}

static struct row missing_part(void)
{
    struct row row = part(0);
    row.state = STATE_MISSING;
    row_forget_figures(&row);
    return row;
}

static struct row ended_part(int64_t start_ns, int64_t end_ns)
{
    struct row row = part(NAN);
    row.state = "ended";
    row.start_ns = start_ns;
    row.end_ns = end_ns;
    return row;
}

static struct rows sums;

static const struct row *sum_up(struct row *parts, size_t count, bool unheard, size_t expected)
{
    rows_free(&sums);
    sums_build(&sums, &(struct rows){.items = parts, .count = count}, unheard);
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
    uneven[1].allocation.cpus = 8;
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
    ck_assert_str_eq(sum->state, "running");
    ck_assert_int_eq(sum->spread.reported, 2);
    ck_assert_int_eq(sum->cpu_ns, UNKNOWN);
    assert_near(row_cpu_efficiency(sum), 1);
    assert_near(sum->spread.imbalance, 0);

    sum = sum_up(parts + 1, 1, false, 1);
    ck_assert(isnan(sum->cpus_used) && isnan(sum->devices.watts));
    ck_assert_int_eq(sum->needed_bytes, UNKNOWN);
    ck_assert_int_eq(sum->oom_kills, UNKNOWN);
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
    parts[1].nodes = 2;
    ck_assert(!sum_up(parts, 2, true, 1)->spread.partial);
    parts[1].nodes = 3;
    ck_assert(sum_up(parts, 2, false, 1)->spread.partial);
}
END_TEST

START_TEST(figure_that_one_node_lacks_is_unknown)
{
    struct row parts[] = {part(1), part(1)};
    parts[0].limit_bytes = UNKNOWN;
    parts[0].devices.watts = 100;
    parts[0].cpu_ns = INT64_MAX;
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert_int_eq(sum->limit_bytes, UNKNOWN);
    ck_assert_int_eq(sum->cpu_ns, UNKNOWN);
    ck_assert(isnan(sum->devices.watts));
    assert_near(row_memory_share(sum), 0.25);
}
END_TEST

START_TEST(devices_add_up)
{
    struct row parts[] = {part(1), part(1), part(1)};
    parts[0].devices = (struct devices){1, 0, 100, 3, 1.0, 30};
    parts[1].devices = (struct devices){2, 1, 200, 1, 0.2, 10};
    parts[2].devices = (struct devices){4, 0, 50, 0, NAN, UNKNOWN};
    const struct devices *sum = &SUM_UP(parts, 1)->devices;
    ck_assert_int_eq(sum->energy_uj, 7);
    ck_assert_int_eq(sum->energy_estimate, 1);
    ck_assert_int_eq(sum->gpu_memory_bytes, 40);
    assert_near(sum->watts, 350);
    assert_near(sum->gpu_utilization, 0.8);
}
END_TEST

START_TEST(part_that_has_ended_counts_only_in_totals)
{
    struct row parts[] = {ended_part(90, 200), part(1)};
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert(!sum->spread.partial);
    ck_assert_int_eq(sum->cpu_ns, 20);
    ck_assert_int_eq(sum->needed_bytes, 1);
    ck_assert_int_eq(sum->start_ns, 90);
    ck_assert_int_eq(sum->end_ns, UNKNOWN);
}
END_TEST

START_TEST(node_on_which_the_job_came_and_went_counts_once)
{
    static const char node[] = "node2";
    struct row parts[] = {part(1), ended_part(110, 120), ended_part(130, 140), part(1)};
    parts[0].nodes = 2;
    parts[1].host = parts[2].host = parts[3].host = node;
    const struct row *sum = SUM_UP(parts, 1);
    ck_assert_int_eq(sum->spread.reported, 2);
    ck_assert_int_eq(sum->cpu_ns, 40);

    parts[3] = missing_part();
    parts[3].host = node;
    sum = SUM_UP(parts, 1);
    ck_assert_int_eq(sum->spread.reported, 1);
    ck_assert(sum->spread.partial);
    ck_assert_int_eq(sum->cpu_ns, UNKNOWN);

    parts[0] = ended_part(100, 150);
    ck_assert_int_eq(sum_up(parts, 3, false, 1)->allocation.cpus, 4);
}
END_TEST

START_TEST(same_id_is_not_always_the_same_job)
{
    struct row parts[] = {part(1), part(1), part(1)};
    parts[0].job.cluster = "north";
    parts[1].job.uid = UNKNOWN;
    SUM_UP(parts, 1);
    parts[2].job.uid = 1001;
    SUM_UP(parts, 2);
    /* The one that names no cluster could be in either. */
    parts[2] = part(1);
    parts[2].job.cluster = "south";
    SUM_UP(parts, 3);

    struct row requeued[] = {part(1), ended_part(10, 50), ended_part(11, 51)};
    SUM_UP(requeued, 2);
    struct row attempts[] = {part(1), missing_part()};
    attempts[0].job.attempt = 1;
    attempts[1].job.attempt = 0;
    SUM_UP(attempts, 2);
}
END_TEST

START_TEST(step_is_partial_with_its_job_unless_it_is_the_script)
{
    struct row parts[] = {part(1), missing_part(), part(1), part(1)};
    parts[2].parent = parts[3].parent = &parts[0];
    parts[2].step = "0";
    parts[3].step = "batch";
    const struct row *rows = SUM_UP(parts, 3);
    ck_assert(rows[1].parent == rows && rows[1].spread.partial);
    ck_assert(rows[2].parent == rows && !rows[2].spread.partial);
}
END_TEST

SUITE(top_sums)
{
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
