#include "agent/tracker/event_loop.h"
#include "support.h"

enum { TIMER_COUNT = 40, MOVES = 1000, SEEDS = 5 };
#define IDLE INT64_MAX

static void note_run(struct timer *timer, void *context)
{
    *(struct timer **)context = timer;
}

static int64_t earliest(const int64_t *due_ns)
{
    int64_t first_ns = IDLE;
    for (size_t i = 0; i < TIMER_COUNT; i++)
        first_ns = due_ns[i] < first_ns ? due_ns[i] : first_ns;
    return first_ns;
}

START_TEST(the_heap_agrees_with_a_plain_list)
{
    uint64_t seed = (uint64_t)_i;
    struct timers timers = {0};
    struct timer all[TIMER_COUNT] = {0};
    int64_t due_ns[TIMER_COUNT];
    for (size_t i = 0; i < TIMER_COUNT; i++)
        due_ns[i] = IDLE;

    for (size_t move = 0; move < MOVES; move++) {
        size_t chosen = random_below(&seed, TIMER_COUNT);
        int64_t time_ns = (int64_t)random_below(&seed, 100);
        uint64_t action = random_below(&seed, 4);
        struct timer *ran = NULL;
        if (action == 0) {
            timers_cancel(&timers, &all[chosen]);
            due_ns[chosen] = IDLE;
        } else if (action > 1) {
            timers_set(&timers, &all[chosen], time_ns, note_run);
            due_ns[chosen] = time_ns;
        } else if (timers_run_one(&timers, time_ns, &ran)) {
            ck_assert_int_le(due_ns[ran - all], time_ns);
            ck_assert_int_eq(due_ns[ran - all], earliest(due_ns));
            due_ns[ran - all] = IDLE;
        } else {
            ck_assert_int_gt(earliest(due_ns), time_ns);
        }
        ck_assert_int_eq(timers_next_due(&timers), earliest(due_ns));
    }
    timers_free(&timers);
}
END_TEST

static void run_again(struct timer *timer, void *context)
{
    timers_set(context, timer, timer->due_ns + 10, run_again);
}

START_TEST(an_action_may_set_its_own_timer)
{
    struct timers timers = {0};
    struct timer timer = {0};
    timers_set(&timers, &timer, 10, run_again);
    size_t runs = 0;
    while (timers_run_one(&timers, 30, &timers))
        runs++;
    ck_assert_uint_eq(runs, 3);
    ck_assert_int_eq(timers_next_due(&timers), 40);
    timers_free(&timers);
}
END_TEST

SUITE(timers)
{
    tcase_add_loop_test(tests, the_heap_agrees_with_a_plain_list, 0, SEEDS);
    tcase_add_test(tests, an_action_may_set_its_own_timer);
}
