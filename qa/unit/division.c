#include "agent/energy/energy.h"
#include "common/clock.h"
#include "support.h"

#include <stdlib.h>

enum { SEEDS = 200, MAX_JOBS = 40 };

static const struct span interval = {10 * SECOND, 11 * SECOND};
#define ALWAYS                                                                                     \
    {                                                                                              \
        0, INT64_MAX                                                                               \
    }
#define BETWEEN(from_ms, until_ms)                                                                 \
    {                                                                                              \
        10 * SECOND + (from_ms)*MILLISECOND, 10 * SECOND + (until_ms)*MILLISECOND                  \
    }

/* 1,200 J on a node of 8 CPUs, worked out by hand. */
static const struct {
    struct energy_share shares[2];
    uint64_t joules[2];
    bool is_estimate[2];
} cases[] = {
    /* A job with the whole node has all of it, busy or not. */
    {{{ALWAYS, 8, 0}}, {1200}},
    {{{ALWAYS, 8, 8 * SECOND}}, {1200}},
    /* Alone, with 2 CPUs: 2 of 8, and when they are busy 6 of 12. */
    {{{ALWAYS, 2, 0}}, {300}, {true}},
    {{{ALWAYS, 2, 2 * SECOND}}, {600}, {true}},
    /* Half each, one busy: 12 to 4. */
    {{{ALWAYS, 4, 4 * SECOND}, {ALWAYS, 4, 0}}, {900, 300}, {true, true}},
    /* Nothing confines either. */
    {{{ALWAYS, 8, 0}, {ALWAYS, 8, 0}}, {600, 600}, {true, true}},
    /* A job of 250 ms between two samples. */
    {{{BETWEEN(500, 750), 8, 0}}, {300}},
    /* One after the other is not sharing. */
    {{{BETWEEN(-5000, 250), 8, 0}, {BETWEEN(500, 9000), 8, 0}}, {300, 600}},
    {{{BETWEEN(0, 500), 8, 0}, {BETWEEN(250, 500), 8, 0}}, {600, 300}, {true, true}},
    /* Outside the interval, whatever its CPU time. */
    {{{BETWEEN(-500, 0), 2, SECOND}, {BETWEEN(1000, 2000), 2, SECOND}}, {0, 0}},
};

START_TEST(worked_example)
{
    struct energy_share shares[2] = {cases[_i].shares[0], cases[_i].shares[1]};
    uint64_t rest_uj = division_apportion(1200000000, interval, 8, shares, 2);
    for (size_t i = 0; i < 2; i++) {
        ck_assert_uint_eq(shares[i].share_uj, cases[_i].joules[i] * 1000000);
        ck_assert_int_eq(shares[i].is_estimate, cases[_i].is_estimate[i]);
    }
    ck_assert_uint_eq(rest_uj, (1200 - cases[_i].joules[0] - cases[_i].joules[1]) * 1000000);
}
END_TEST

struct node {
    uint64_t energy_uj;
    uint32_t cpus;
    size_t count;
    struct energy_share shares[MAX_JOBS + 1];
};

static struct node random_node(uint64_t *seed)
{
    struct node node = {random_below(seed, UINT64_C(1) << (1 + random_below(seed, 40))),
                        (uint32_t)random_below(seed, 257), 1 + random_below(seed, MAX_JOBS)};
    for (size_t i = 0; i < node.count; i++) {
        int64_t from_ns = 9 * SECOND + (int64_t)random_below(seed, 3 * SECOND);
        struct span life = {from_ns, from_ns + (int64_t)random_below(seed, 3 * SECOND)};
        uint32_t cpus = 1 + (uint32_t)random_below(seed, 32);
        node.shares[i] = (struct energy_share){
            life, cpus, random_below(seed, 1 + cpus * (uint64_t)span_overlap(life, interval))};
    }
    return node;
}

static uint64_t divide(struct node *node)
{
    return division_apportion(node->energy_uj, interval, node->cpus, node->shares, node->count);
}

START_TEST(parts_add_up_exactly)
{
    uint64_t seed = (uint64_t)_i + 1;
    for (size_t round = 0; round < 50; round++) {
        struct node node = random_node(&seed);
        if (round % 10 == 0)
            node.energy_uj = UINT64_MAX - random_below(&seed, 4096);
        uint64_t sum_uj = divide(&node);
        for (size_t i = 0; i < node.count; i++) {
            ck_assert(!__builtin_add_overflow(sum_uj, node.shares[i].share_uj, &sum_uj));
            ck_assert(span_overlap(node.shares[i].life, interval) > 0 ||
                      node.shares[i].share_uj == 0);
        }
        ck_assert_uint_eq(sum_uj, node.energy_uj);
    }
}
END_TEST

/* To the microjoule that rounding may take. */
START_TEST(more_never_costs_less_and_order_is_of_no_account)
{
    uint64_t seed = (uint64_t)_i + 1;
    struct node node = random_node(&seed);
    struct node busier = node;
    struct node larger = node;
    struct node reversed = node;
    busier.shares[0].busy_ns += random_below(&seed, SECOND);
    larger.shares[0].slots += (uint32_t)random_below(&seed, 8);
    for (size_t i = 0; i < node.count; i++)
        reversed.shares[i] = node.shares[node.count - 1 - i];
    divide(&node);
    divide(&busier);
    divide(&larger);
    divide(&reversed);
    ck_assert_uint_ge(busier.shares[0].share_uj + 1, node.shares[0].share_uj);
    ck_assert_uint_ge(larger.shares[0].share_uj + 1, node.shares[0].share_uj);
    for (size_t i = 0; i < node.count; i++) {
        const struct energy_share *twin = &reversed.shares[node.count - 1 - i];
        ck_assert_int_le(llabs((long long)(twin->share_uj - node.shares[i].share_uj)), 1);
        ck_assert_int_eq(twin->is_estimate, node.shares[i].is_estimate);
    }
}
END_TEST

START_TEST(splitting_a_job_in_two_saves_nothing)
{
    uint64_t seed = (uint64_t)_i + 1;
    struct node split = random_node(&seed);
    struct node whole = split;
    split.shares[split.count++] = split.shares[0];
    whole.shares[0].slots *= 2;
    whole.shares[0].busy_ns *= 2;
    divide(&split);
    divide(&whole);
    uint64_t halves_uj = split.shares[0].share_uj + split.shares[whole.count].share_uj;
    ck_assert_int_le(llabs((long long)(whole.shares[0].share_uj - halves_uj)), 2);
}
END_TEST

START_TEST(an_interval_of_no_length_is_nobody_s)
{
    struct energy_share share = {ALWAYS, 8, SECOND};
    ck_assert_uint_eq(division_apportion(7, (struct span){SECOND, SECOND}, 8, &share, 1), 7);
    ck_assert_uint_eq(share.share_uj, 0);
}
END_TEST

/* The GPUs' samples come at other moments, so at times they hold more than the node's. */
START_TEST(gpu_energy_is_deducted_once)
{
    uint64_t seed = (uint64_t)_i + 1;
    struct gpu_deduction gpu_deduction = {0};
    uint64_t metered_uj = 0;
    uint64_t booked_uj = 0;
    size_t shortfalls = 0;
    for (size_t second = 0; second < 100; second++) {
        uint64_t gpus_uj = random_below(&seed, 3) * 800;
        gpu_deduction.fresh_uj += gpus_uj;
        metered_uj += 1000;
        booked_uj += gpus_uj + division_deduct(&gpu_deduction, 1000, SECOND, SECOND);
        ck_assert_uint_eq(booked_uj, metered_uj + gpu_deduction.carried_uj);
        shortfalls += gpu_deduction.carried_uj > 0 ? 1 : 0;
    }
    ck_assert_uint_gt(shortfalls, 0);
}
END_TEST

START_TEST(gpu_energy_from_a_gap_is_not_deducted)
{
    struct gpu_deduction gpu_deduction = {.fresh_uj = 8000};
    ck_assert_uint_eq(division_deduct(&gpu_deduction, 3000, SECOND, 8 * SECOND), 2000);
    gpu_deduction.fresh_uj = 8000;
    ck_assert_uint_eq(division_deduct(&gpu_deduction, 0, 0, 8 * SECOND), 0);
    ck_assert_uint_eq(gpu_deduction.carried_uj, 0);
}
END_TEST

START_TEST(what_a_meter_never_saw_is_not_taken_from_later_jobs)
{
    struct gpu_deduction gpu_deduction = {0};
    for (size_t second = 0; second < 3600; second++) {
        gpu_deduction.fresh_uj += 1500;
        ck_assert_uint_eq(division_deduct(&gpu_deduction, 1000, SECOND, SECOND), 0);
        ck_assert_uint_le(gpu_deduction.carried_uj, UINT64_C(120) * 500);
    }
}
END_TEST

SUITE(division)
{
    ADD_TABLE(tests, worked_example, cases);
    tcase_add_loop_test(tests, parts_add_up_exactly, 0, SEEDS);
    tcase_add_loop_test(tests, more_never_costs_less_and_order_is_of_no_account, 0, SEEDS);
    tcase_add_loop_test(tests, splitting_a_job_in_two_saves_nothing, 0, SEEDS);
    tcase_add_loop_test(tests, gpu_energy_is_deducted_once, 0, SEEDS);
    tcase_add_test(tests, an_interval_of_no_length_is_nobody_s);
    tcase_add_test(tests, gpu_energy_from_a_gap_is_not_deducted);
    tcase_add_test(tests, what_a_meter_never_saw_is_not_taken_from_later_jobs);
}
