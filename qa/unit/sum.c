#include "jobs/model/sum.h"
#include "support.h"

static struct run *random_run(uint64_t *seed)
{
    struct run *run = run_new(RUN_JOB, 0);
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        uint64_t bound = UINT64_C(1) << random_below(seed, 57);
        if (field_is_figure(figure) && fields[figure].use == USE_LEDGER &&
            random_below(seed, 5) > 0)
            run_set_number(run, figure, (int64_t)random_below(seed, bound));
    }
    int64_t length_ns = 1 + (int64_t)random_below(seed, 1ULL << random_below(seed, 53));
    run_set_number(run, FIELD_START, (int64_t)random_below(seed, 365 * DAY));
    run_set_number(run, FIELD_END, run_start(run) + length_ns);
    return run;
}

static void add_part(struct sum *sum, const struct run *run, struct period period)
{
    struct run_part part = {run, 1, run_flags(run) | FLAG_BIT(FLAG_STARTED)};
    ck_assert(run_overlaps(run, period));
    run_part_cut(&part, period);
    sum_add(sum, &part);
}

START_TEST(parts_add_up_wherever_a_run_is_cut)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct run *run = random_run(&seed);
        struct sum whole = {0};
        struct sum parts = {0};
        add_part(&whole, run, (struct period){0, INT64_MAX});
        for (int64_t at_ns = run_start(run); at_ns < run_until(run);) {
            uint64_t left_ns = (uint64_t)(run_until(run) - at_ns);
            int64_t next_ns = at_ns + 1 + (int64_t)random_below(&seed, left_ns + left_ns / 4);
            add_part(&parts, run, (struct period){at_ns, next_ns});
            at_ns = next_ns;
        }
        ck_assert(parts.known == whole.known && parts.jobs[FLAG_STARTED] == 1);
        for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++)
            ck_assert(fields[figure].over_time == TIME_CONSTANT ||
                      sum_amount(&parts, figure) == sum_amount(&whole, figure));
        ck_assert_mem_eq(parts.amounts + FIGURE_COUNT, whole.amounts + FIGURE_COUNT,
                         sizeof(amount) * (AMOUNT_COUNT - FIGURE_COUNT));
        ck_assert_int_eq(sum_number(&parts, FIELD_CPU), run_number(run, FIELD_CPU));
        run_free(run);
    }
}
END_TEST

SUITE(sum)
{
    tcase_add_test(tests, parts_add_up_wherever_a_run_is_cut);
}
