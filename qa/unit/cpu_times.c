#include "agent/cgroup/cpus.h"
#include "support.h"

static const struct {
    const char *text;
    const char *canonical; /* null if malformed */
} texts[] = {
    {"", ""},
    {"0:706770162,3:1200", "0:706770162,3:1200"},
    {"9:1,2:0,4:5,0:7", "0:7,4:5,9:1"},
    {"1:2,1:3", "1:5"},
    {"16383:18446744073709551615", "16383:18446744073709551615"},
    {"16384:1"},
    {"1"},
    {"1:"},
    {":1"},
    {"1:2 3:4"},
    {"1:-2"},
};

START_TEST(parse_and_format)
{
    struct cpu_times times = {0};
    ck_assert_int_eq(cpu_times_parse(texts[_i].text, &times), texts[_i].canonical != NULL);
    if (texts[_i].canonical != NULL)
        assert_cpu_times(&times, texts[_i].canonical);
    cpu_times_free(&times);
}
END_TEST

static const struct raise_case {
    const char *before;
    const char *floor;
    const char *deduction;
    const char *after;
} raises[] = {
    {"0:5,2:5", "0:3,1:4,2:9", "", "0:5,1:4,2:9"},
    {"0:1", "0:10,1:4", "0:3,1:6", "0:7"},
    {"0:1", "", "0:3", "0:1"},
};

START_TEST(raise_to_a_floor)
{
    const struct raise_case *row = &raises[_i];
    struct cpu_times times = cpu_times_from(row->before);
    struct cpu_times floor = cpu_times_from(row->floor);
    struct cpu_times deduction = cpu_times_from(row->deduction);
    cpu_times_raise(&times, &floor, &deduction);
    assert_cpu_times(&times, row->after);
    cpu_times_free(&times);
    cpu_times_free(&floor);
    cpu_times_free(&deduction);
}
END_TEST

START_TEST(divide_by_its_own_shares)
{
    struct cpu_times times = cpu_times_from("0:100,5:300");
    cpu_times_divide(&times, 40, &times);
    assert_cpu_times(&times, "0:110,5:330");
    cpu_times_free(&times);
}
END_TEST

enum { CPUS = 12, INTERVALS = 50, SEEDS = 20 };

static uint64_t of_any_magnitude(uint64_t *seed)
{
    uint64_t bound = UINT64_C(1) << random_below(seed, 56);
    return random_below(seed, bound);
}

static void divide_one_interval(struct cpu_times *times, uint64_t *seed)
{
    struct cpu_times before = {0};
    struct cpu_times shares = {0};
    cpu_times_add_all(&before, times);
    for (uint64_t left = 1 + random_below(seed, CPUS); left > 0; left--) {
        uint32_t cpu = (uint32_t)random_below(seed, CPUS);
        cpu_times_add(&shares, cpu, 1 + of_any_magnitude(seed));
    }
    uint64_t growth_ns = of_any_magnitude(seed);
    cpu_times_divide(times, growth_ns, &shares);

    ck_assert_uint_eq(cpu_times_sum(times), cpu_times_sum(&before) + growth_ns);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        ck_assert_uint_ge(cpu_times_get(times, cpu), cpu_times_get(&before, cpu));
        double part = (double)(cpu_times_get(times, cpu) - cpu_times_get(&before, cpu));
        double share = (double)cpu_times_get(&shares, cpu) / (double)cpu_times_sum(&shares);
        double rounding = share > 0 ? CPUS + (double)growth_ns * 1e-12 : 0.5;
        ck_assert_double_eq_tol(part, share * (double)growth_ns, rounding);
    }
    cpu_times_free(&before);
    cpu_times_free(&shares);
}

START_TEST(parts_add_up_follow_the_shares_and_never_fall)
{
    uint64_t seed = (uint64_t)_i;
    struct cpu_times times = {0};
    for (size_t i = 0; i < INTERVALS; i++)
        divide_one_interval(&times, &seed);
    cpu_times_free(&times);
}
END_TEST

SUITE(cpu_times)
{
    ADD_TABLE(tests, parse_and_format, texts);
    ADD_TABLE(tests, raise_to_a_floor, raises);
    tcase_add_test(tests, divide_by_its_own_shares);
    tcase_add_loop_test(tests, parts_add_up_follow_the_shares_and_never_fall, 0, SEEDS);
}
