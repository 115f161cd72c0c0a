#include "jobs/cli/dates.h"
#include "jobs/ledger/layout.h"
#include "support.h"

/* A Tuesday, two days after Berlin's clocks went forward. */
#define NOW "2026-03-31T12:30:00+02:00"

static const struct {
    const char *text;
    const char *since;
    const char *until; /* null for an instant */
} accepted[] = {
    {"2026", "2026-01-01", "2027-01-01"},
    {"2026-03", "2026-03-01", "2026-04-01"},
    {"3/2026", "2026-03-01", "2026-04-01"},
    {"2025-Q4", "2025-10-01", "2026-01-01"},
    {"q2 2025", "2025-04-01", "2025-07-01"},
    {"2026-03-01", "2026-03-01", "2026-03-02"},
    {" 2026/3/1\r\n", "2026-03-01", "2026-03-02"},
    {"2026\u201303\u201301", "2026-03-01", "2026-03-02"},
    {"20260301", "2026-03-01", "2026-03-02"},
    {"2024-02-29", "2024-02-29", "2024-03-01"},
    {"25.03.2026", "2026-03-25", "2026-03-26"},
    {"03/25/2026", "2026-03-25", "2026-03-26"},
    {"03/03/2026", "2026-03-03", "2026-03-04"},
    {"March 2026", "2026-03-01", "2026-04-01"},
    {"SEPT. 2025", "2025-09-01", "2025-10-01"},
    {"1-Mar-2026", "2026-03-01", "2026-03-02"},
    {"01MAR2026", "2026-03-01", "2026-03-02"},
    {"March 2nd, 2026", "2026-03-02", "2026-03-03"},
    {"1st of\u00a0March", "2026-03-01", "2026-03-02"},
    {"march", "2026-03-01", "2026-04-01"},
    {"april", "2025-04-01", "2025-05-01"},
    {"2026-03-01 UTC", "2026-03-01 01:00", "2026-03-02 01:00"},
    {"today", "2026-03-31", "2026-04-01"},
    {"Yesterday", "2026-03-30", "2026-03-31"},
    {"tomorrow", "2026-04-01", "2026-04-02"},
    {"friday", "2026-03-27", "2026-03-28"},
    {"tuesday", "2026-03-31", "2026-04-01"},
    {"last tuesday", "2026-03-24", "2026-03-25"},
    {"last Monday", "2026-03-30", "2026-03-31"},
    {"previous month", "2026-02-01", "2026-03-01"},
    {"this week", "2026-03-30", "2026-04-06"},
    {"last month", "2026-02-01", "2026-03-01"},
    {"last-quarter", "2025-10-01", "2026-01-01"},
    {"next year", "2027-01-01", "2028-01-01"},
    {"2026-03-01 9:05", "2026-03-01 09:05"},
    {"2026-03-01T14:30:05", "2026-03-01 14:30:05"},
    {"2026-03-01T14", "2026-03-01 14:00"},
    {"2026-03-01T14:30:05.250Z", "2026-03-01 15:30:05"},
    {"20260301T143005Z", "2026-03-01 15:30:05"},
    {"2026-03-01T14:30-05:00", "2026-03-01 20:30"},
    {"2026-03-01 14:30 UTC+05:30", "2026-03-01 10:00"},
    {"2026-03-01 24:00", "2026-03-02"},
    {"Mar 1 2026 at 12am", "2026-03-01"},
    {"Mar 1, 2026, 12:15\u202fPM", "2026-03-01 12:15"},
    {"Sun, 01 Mar 2026 12:00:00 +0000", "2026-03-01 13:00"},
    {"Sun Mar  1 12:00:00 CET 2026", "2026-03-01 12:00"},
    {"yesterday 5 p.m.", "2026-03-30 17:00"},
    {"08:00", "2026-03-31 08:00"},
    {"@1772323200", "2026-03-01 01:00"},
    {"now", "2026-03-31 12:30"},
    {"90 minutes ago", "2026-03-31 11:00"},
    {"now-1h30m", "2026-03-31 11:00"},
    {"3 days ago", "2026-03-28 12:30"},
    {"last 3 days", "2026-03-28 12:30"},
    {"past 2 hours", "2026-03-31 10:30"},
    {"a week ago", "2026-03-24 12:30"},
    {"an hour ago", "2026-03-31 11:30"},
    {"30m", "2026-03-31 12:00"},
    {"6mo", "2025-09-30 12:30"},
    {"yesterday noon", "2026-03-30 12:00"},
    {"midnight", "2026-03-31"},
    {"72h", "2026-03-28 11:30"},
    {"-2w", "2026-03-17 12:30"},
    {"1 month ago", "2026-02-28 12:30"},
    {"2y", "2024-03-31 12:30"},
};

static const struct {
    const char *text;
    const char *cause;
} refused[] = {
    {"", "not a date"},
    {"7", "not a date"},
    {"-2026", "not a date"},
    {"202603", "not a date"},
    {"march april", "not a date"},
    {"today 2026", "not a date"},
    {"2026-03-01 12", "not a date"},
    {"2026-03-01-02", "not a date"},
    {"2026-03-01 10:00 11:00", "not a date"},
    {"2026-03-01 10:0", "not a date"},
    {"2026-03-01 10:00+25:00", "not a date"},
    {"2026-03-01 10:00Z CET", "not a date"},
    {"2026-Q5", "not a date"},
    {"now+1h", "not a date"},
    {"-2026-03", "not a date"},
    {"@1e9", "not a date"},
    {"99999999999999999999", "not a date"},
    {"last march", "not a date"},
    {"last 10:00", "not a date"},
    {"noon 14:00", "not a date"},
    {"a ", "not a date"},
    {"now-6M", "months or in minutes"},
    {"1 M ago", "months or in minutes"},
    {"01/02/2026", "day or the month"},
    {"01.02.2026", "day or the month"},
    {"01/02/26", "four digits"},
    {"1 Mar 26", "four digits"},
    {"03/25", "four digits"},
    {"2026-02-29", "does not exist"},
    {"2026-04-31", "does not exist"},
    {"2026-04-00", "does not exist"},
    {"2026-00-01", "1 to 12"},
    {"13/13/2026", "1 to 12"},
    {"1969-12-31", "1970"},
    {"9999", "2200"},
    {"@99999999999", "2200"},
    {"100 years ago", "1970"},
    {"2026-03-01 24:01", "no clock"},
    {"2026-03-01 10:60", "no clock"},
    {"13pm", "no clock"},
    {"2026-03 10:00", "day of the month"},
    {"Monday 2026-03-01", "day of the week"},
    {"2026-03-29 02:30", "skip"},
    {"2026-10-25 02:30", "twice"},
    {"2026-03-01 10:00 EST", "not in force"},
    {"2026-03-01 10:00 CEST", "not in force"},
    {"1772323200", "put @"},
};

static const char *parse(const char *text, struct period *period)
{
    ck_assert_pstr_eq(zone_choose("CET-1CEST,M3.5.0,M10.5.0/3"), NULL);
    return dates_parse(text, ledger_parse_time(NOW, strlen(NOW)), period);
}

static void assert_local(int64_t time_ns, const char *expected)
{
    struct text text = {0};
    dates_append(&text, time_ns);
    assert_text(&text, expected);
}

START_TEST(accepts)
{
    struct period period = {0};
    ck_assert_pstr_eq(parse(accepted[_i].text, &period), NULL);
    assert_local(period.since_ns, accepted[_i].since);
    if (accepted[_i].until != NULL)
        assert_local(period.until_ns, accepted[_i].until);
    else
        ck_assert_int_eq(period.until_ns, period.since_ns);
}
END_TEST

START_TEST(refuses)
{
    struct period period = {7, 7};
    const char *error = parse(refused[_i].text, &period);
    ck_assert_msg(error != NULL && strstr(error, refused[_i].cause) != NULL, "%s: %s",
                  refused[_i].text, error != NULL ? error : "accepted");
    ck_assert_int_eq(period.since_ns, 7);
}
END_TEST

START_TEST(a_zone_tells_a_repeated_hour_apart)
{
    struct period summer = {0};
    struct period winter = {0};
    ck_assert_pstr_eq(parse("2026-10-25 02:30:00.5 CEST", &summer), NULL);
    ck_assert_pstr_eq(parse("2026-10-25 02:30 CET", &winter), NULL);
    ck_assert_int_eq(winter.since_ns, 1792891800 * SECOND);
    ck_assert_int_eq(winter.since_ns - summer.since_ns, HOUR - 500 * MILLISECOND);
}
END_TEST

START_TEST(any_text_is_answered)
{
    static const char *const pieces[] = {"2026", "03",  "1",   "99999", "-",    "/",    ":",    " ",
                                         "T",    "Z",   "+",   ".",     "pm",   "mar",  "q1",   "@",
                                         "now",  "ago", "day", "y",     "\xff", "last", "today"};
    uint64_t seed = 1;
    struct period period = {0};
    parse("now", &period);
    int64_t now_ns = period.since_ns;
    for (int round = 0; round < 20000; round++) {
        struct text text = {0};
        for (uint64_t count = 1 + random_below(&seed, 7); count > 0; count--)
            text_append(&text, pieces[random_below(&seed, COUNT_OF(pieces))]);
        if (dates_parse(text.data, now_ns, &period) == NULL &&
            (period.since_ns < 0 || period.until_ns < period.since_ns))
            ck_abort_msg("%s", text.data);
        text_free(&text);
    }
}
END_TEST

SUITE(dates)
{
    ADD_TABLE(tests, accepts, accepted);
    ADD_TABLE(tests, refuses, refused);
    tcase_add_test(tests, a_zone_tells_a_repeated_hour_apart);
    tcase_add_test(tests, any_text_is_answered);
}
