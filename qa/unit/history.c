#include "agent/pmda/indom.h"
#include "support.h"

#include <stdio.h>

enum { HOUR_S = 3600 };

static const struct memory_case {
    struct {
        const char *name;
        int64_t hour;
    } uses[2];
    int64_t asked_s;
    uint32_t repeat; /* of "7" */
} memories[] = {
    {{{"70", 0}, {"7.0", 0}}, 0, 0},
    {{{"7", 0}}, 48 * HOUR_S - 1, 1},
    {{{"7", 0}}, 48 * HOUR_S, 0},
    {{{"7", 0}, {"7#2", 40}}, 80 * HOUR_S, 2},
    {{{"7#3", 0}, {"7#2", 1}}, 2 * HOUR_S, 3}, /* the later attempt ended first */
    {{{"7#3", 0}, {"7", 48}}, 49 * HOUR_S, 1}, /* job ids wrapped */
    {{{"7", 40}, {"7", 0}}, 80 * HOUR_S, 1},   /* an older record is read second */
    {{{"7", 100}}, 0, 1},                      /* the clock was set back */
};

START_TEST(names_are_kept_for_48_hours)
{
    const struct memory_case *row = &memories[_i];
    struct history history;
    history_init(&history);
    for (size_t i = 0; i < COUNT_OF(row->uses) && row->uses[i].name != NULL; i++)
        history_remember(&history, row->uses[i].name, row->uses[i].hour * HOUR_S);
    ck_assert_uint_eq(history_last_repeat(&history, "7", row->asked_s), row->repeat);
    history_forget_old(&history, row->asked_s);
    ck_assert_uint_eq(history_last_repeat(&history, "7", row->asked_s), row->repeat);
    history_forget_old(&history, 1000 * HOUR_S);
    ck_assert_uint_eq(history.count, 0);
    history_free(&history);
}
END_TEST

START_TEST(the_least_recent_name_makes_room)
{
    struct history history;
    history_init(&history);
    for (uint32_t job = 0; job < MAX_HISTORY; job++) {
        char name[16];
        snprintf(name, sizeof name, "%u", job);
        history_remember(&history, name, 0);
    }
    history_remember(&history, "0#2", 1);
    history_remember(&history, "new", 1);
    ck_assert_uint_eq(history.count, MAX_HISTORY);
    ck_assert_uint_eq(history_last_repeat(&history, "0", 1), 2);
    ck_assert_uint_eq(history_last_repeat(&history, "1", 1), 0);
    ck_assert_uint_eq(history_last_repeat(&history, "2", 1), 1);
    ck_assert_uint_eq(history_last_repeat(&history, "new", 1), 1);
    history_free(&history);
}
END_TEST

SUITE(history)
{
    ADD_TABLE(tests, names_are_kept_for_48_hours, memories);
    tcase_add_test(tests, the_least_recent_name_makes_room);
}
