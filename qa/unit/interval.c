#include "common/interval.h"
#include "common/clock.h"
#include "support.h"

enum { REFUSED = -1 };

static const struct {
    const char *text;
    int64_t ns;
} intervals[] = {
    {"0", 0},
    {"150", 150 * SECOND},
    {" 2 ", 2 * SECOND},
    {".5", 500 * MILLISECOND},
    {"250ms", 250 * MILLISECOND},
    {"1.5min", 90 * SECOND},
    {"2 Minutes", 2 * MINUTE},
    {"1 hour 30m", 90 * MINUTE},
    {"1h30m15", 90 * MINUTE + 15 * SECOND},
    {"7 days", 168 * HOUR},
    {"2 weeks", 14 * DAY},
    {"2 months", 62 * DAY},
    {"1 year", 366 * DAY},
    {"2 fortnights", REFUSED},
    {"", REFUSED},
    {".", REFUSED},
    {"min", REFUSED},
    {"-1", REFUSED},
    {"1,5", REFUSED},
    {"1 000", REFUSED},
    {"1.2.3", REFUSED},
    {"1e3", REFUSED},
    {"1:30", REFUSED},
    {"40000 days", REFUSED},
    {"99999999999999999999", REFUSED},
};

START_TEST(length_of_time)
{
    int64_t ns = REFUSED;
    ck_assert_int_eq(interval_parse(intervals[_i].text, &ns), intervals[_i].ns != REFUSED);
    ck_assert_int_eq(ns, intervals[_i].ns);
}
END_TEST

SUITE(interval)
{
    ADD_TABLE(tests, length_of_time, intervals);
}
