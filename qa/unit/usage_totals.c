#include "common/clock.h"
#include "jobs/usage/totals.h"
#include "support.h"

#include <stdlib.h>

static struct ledger_entry *random_run(uint64_t *seed)
{
    struct ledger_entry *run = alloc_zeroed(1, sizeof *run);
    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        uint64_t bound = UINT64_C(1) << random_below(seed, 57);
        run->numbers[i] = random_below(seed, 5) > 0 ? (int64_t)random_below(seed, bound) : UNKNOWN;
    }
    run->numbers[NUMBER_START] = (int64_t)random_below(seed, 365 * DAY);
    run->numbers[NUMBER_END] = run->numbers[NUMBER_START] + 1 +
                               (int64_t)random_below(seed, 1ULL << random_below(seed, 53));
    return run;
}

static void add_part(struct totals *totals, const struct ledger_entry *run, struct period period)
{
    struct part part = {run, 1, totals_traits_of(run) | BIT(TRAIT_STARTED)};
    ck_assert(totals_overlap(run, period));
    totals_cut(&part, period);
    totals_add(totals, &part);
}

START_TEST(parts_add_up_wherever_a_run_is_cut)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct ledger_entry *run = random_run(&seed);
        struct totals whole = {0};
        struct totals parts = {0};
        add_part(&whole, run, (struct period){0, INT64_MAX});
        for (int64_t at_ns = run->numbers[NUMBER_START]; at_ns < run->numbers[NUMBER_END];) {
            uint64_t left_ns = (uint64_t)(run->numbers[NUMBER_END] - at_ns);
            int64_t next_ns = at_ns + 1 + (int64_t)random_below(&seed, left_ns + left_ns / 4);
            add_part(&parts, run, (struct period){at_ns, next_ns});
            at_ns = next_ns;
        }
        ck_assert(parts.known == whole.known && parts.jobs[TRAIT_STARTED] == 1);
        ck_assert_mem_eq(parts.sums, whole.sums, sizeof whole.sums);
        if (run->numbers[NUMBER_CPU_NS] != UNKNOWN)
            ck_assert(parts.sums[SUM_CPU_NS] == (amount)run->numbers[NUMBER_CPU_NS]);
        free(run);
    }
}
END_TEST

SUITE(usage_totals)
{
    tcase_add_test(tests, parts_add_up_wherever_a_run_is_cut);
}
