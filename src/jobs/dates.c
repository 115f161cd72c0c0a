#include "jobs/dates.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/interval.h"
#include "common/scan.h"
#include "jobs/command.h"
#include "jobs/dates_syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { FIRST_YEAR = 1970, LAST_YEAR = 2200 };

#define OUT_OF_RANGE "is not between the years 1970 and 2200"

static struct period instant(int64_t time_ns)
{
    return (struct period){time_ns, time_ns};
}

static struct period whole(int32_t day, enum calendar_unit unit, int shift)
{
    return (struct period){zone_day_start(zone_first_day(day, unit, shift)),
                           zone_day_start(zone_first_day(day, unit, shift + 1))};
}

static bool read_unit(const char *word, enum calendar_unit *unit)
{
    static const char *const spellings[][6] = {[UNIT_DAY] = {"day", "days", "d"},
                                               [UNIT_WEEK] = {"week", "weeks", "w", "wk", "wks"},
                                               [UNIT_MONTH] = {"month", "months", "mo"},
                                               [UNIT_QUARTER] = {"quarter", "quarters"},
                                               [UNIT_YEAR] = {"year", "years", "y", "yr", "yrs"}};
    word += strspn(word, " -");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        for (const char *const *spelling = spellings[i]; *spelling != NULL; spelling++) {
            if (strcmp(word, *spelling) == 0) {
                *unit = (enum calendar_unit)i;
                return true;
            }
        }
    }
    return false;
}

/* "last month" */
static bool read_named_unit(const char *text, int64_t now_ns, struct period *period)
{
    static const struct {
        const char *word;
        int shift;
    } shifts[] = {{"last", -1}, {"previous", -1}, {"this", 0}, {"current", 0}, {"next", 1}};
    enum calendar_unit unit = UNIT_DAY;
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        const char *at = text;
        if (scan_literal(&at, shifts[i].word) && read_unit(at, &unit)) {
            *period = whole(zone_day_of(now_ns), unit, shifts[i].shift);
            return true;
        }
    }
    return false;
}

/* The same time of day, on the last day of the month if that is shorter. */
static int64_t units_ago(int64_t now_ns, int count, enum calendar_unit unit)
{
    static const int sizes[] = {
        [UNIT_DAY] = 1, [UNIT_WEEK] = 7, [UNIT_MONTH] = 1, [UNIT_QUARTER] = 3, [UNIT_YEAR] = 12};
    int32_t today = zone_day_of(now_ns);
    int32_t day = today - count * sizes[unit];
    if (unit >= UNIT_MONTH) {
        int32_t first = zone_first_day(today, UNIT_MONTH, -count * sizes[unit]);
        int32_t last = zone_first_day(first, UNIT_MONTH, 1) - 1;
        day = first + zone_date_of(today).tm_mday - 1;
        day = day < last ? day : last;
    }
    if (day < 0)
        return -DAY;
    int64_t time_ns = now_ns - (today - day) * DAY;
    return time_ns + (zone_clock(now_ns).tm_gmtoff - zone_clock(time_ns).tm_gmtoff) * SECOND;
}

/* "3 days ago", "a day ago", "last 3 days", "-3d", "now-3days", "3d". A bare number is none of
 * these. */
static bool read_time_ago(const char *text, int64_t now_ns, int64_t *time_ns)
{
    if (!scan_literal(&text, "last ") && !scan_literal(&text, "past "))
        scan_literal(&text, "now");
    scan_spaces(&text);
    scan_literal(&text, "-");
    scan_spaces(&text);
    const char *one = scan_literal(&text, "a ") || scan_literal(&text, "an ") ? "1" : "";
    int length = (int)strlen(text) - (scan_ends_with(text, " ago") ? 4 : 0);
    char *amount = alloc_format("%s%.*s", one, length, text);
    const char *at = amount;
    uint32_t count = 0;
    enum calendar_unit unit = UNIT_DAY;
    int64_t length_ns = 0;
    bool read = true;
    if (scan_number32(&at, &count) && count < 100000 && read_unit(at, &unit))
        *time_ns = units_ago(now_ns, (int)count, unit);
    else if (length > 0 && isalpha((uint8_t)text[length - 1]) && interval_parse(amount, &length_ns))
        *time_ns = now_ns - length_ns;
    else
        read = false;
    free(amount);
    return read;
}

/* For a date with no month or year. A weekday is the latest, which may be today unless "last". */
static const char *find_near_day(const struct written_date *date, int32_t today, int32_t *day)
{
    bool by_weekday = date->weekday != NOT_WRITTEN && date->relative_day == NOT_WRITTEN;
    if (date->is_last && !by_weekday)
        return NOT_A_DATE;
    *day = date->is_last ? today - 1 : today;
    if (by_weekday)
        *day -= (zone_date_of(*day).tm_wday + 7 - date->weekday) % 7;
    else if (date->relative_day != NOT_WRITTEN)
        *day += date->relative_day - 1;
    else if (date->clock_ns == NOT_WRITTEN)
        return NOT_A_DATE;
    return NULL;
}

/* A month or a day without a year is the latest that has begun. */
static const char *find_day(const struct written_date *date, int32_t today, int32_t *day,
                            enum calendar_unit *unit)
{
    bool in_quarter = date->quarter != NOT_WRITTEN;
    int month = in_quarter ? 3 * date->quarter - 2 : date->month;
    *unit = UNIT_DAY;
    if (date->year == NOT_WRITTEN && month == NOT_WRITTEN)
        return find_near_day(date, today, day);
    if (date->relative_day != NOT_WRITTEN || date->is_last ||
        (in_quarter && (date->month != NOT_WRITTEN || date->day != NOT_WRITTEN)))
        return NOT_A_DATE;
    if (month == NOT_WRITTEN)
        *unit = UNIT_YEAR;
    else if (date->day == NOT_WRITTEN)
        *unit = in_quarter ? UNIT_QUARTER : UNIT_MONTH;
    month = month != NOT_WRITTEN ? month : 1;
    int day_of_month = date->day != NOT_WRITTEN ? date->day : 1;
    int year = date->year;
    if (year == NOT_WRITTEN) {
        year = zone_date_of(today).tm_year + 1900;
        year -= zone_day_from(year, month, day_of_month) > today;
    }
    if (year < FIRST_YEAR || year > LAST_YEAR)
        return OUT_OF_RANGE;
    if (month < 1 || month > 12)
        return "has a month that is not from 1 to 12";
    *day = zone_day_from(year, month, day_of_month);
    return zone_date_of(*day).tm_mday == day_of_month
               ? NULL
               : "names a day that does not exist in that month";
}

static const char *find_instant(const struct written_date *date, int32_t day, int64_t *time_ns)
{
    int64_t reading_ns = day * DAY + date->clock_ns;
    if (date->has_offset) {
        *time_ns = reading_ns - date->east_s * SECOND;
        return NULL;
    }
    int64_t instants_s[2];
    int count = zone_instants(reading_ns / SECOND, instants_s);
    if (count == 0)
        return "is a time that the clocks skip in this zone";
    if (count == 2 && date->zone[0] == '\0')
        return "is a time that comes twice in this zone: add its offset, as in +01:00";
    for (int i = 0; i < count; i++) {
        *time_ns = instants_s[i] * SECOND + reading_ns % SECOND;
        if (date->zone[0] == '\0' || strcasecmp(date->zone, zone_clock(*time_ns).tm_zone) == 0)
            return NULL;
    }
    return "names a zone that is not in force then: give an offset, as in +01:00, or --timezone";
}

static const char *read_calendar_date(const char *text, int64_t now_ns, struct period *period)
{
    struct written_date date;
    int32_t day = 0;
    enum calendar_unit unit = UNIT_DAY;
    const char *fault = dates_take_apart(text, &date);
    if (fault == NULL) {
        int64_t there_ns = now_ns + date.east_s * SECOND;
        fault = find_day(&date, date.has_offset ? (int32_t)(there_ns / DAY) : zone_day_of(now_ns),
                         &day, &unit);
    }
    if (fault != NULL)
        return fault;
    if (unit != UNIT_DAY && (date.clock_ns != NOT_WRITTEN || date.weekday != NOT_WRITTEN))
        return "needs the day of the month";
    if (date.weekday != NOT_WRITTEN && date.weekday != zone_date_of(day).tm_wday)
        return "is not on that day of the week";
    if (date.clock_ns != NOT_WRITTEN) {
        fault = find_instant(&date, day, &period->since_ns);
        period->until_ns = period->since_ns;
    } else if (date.has_offset) {
        *period = (struct period){day * DAY, zone_first_day(day, unit, 1) * DAY};
    } else {
        *period = whole(day, unit, 0);
    }
    return fault;
}

static const char *read_date(const char *text, int64_t now_ns, struct period *period)
{
    uint64_t seconds = 0;
    int64_t time_ns = now_ns;
    if (scan_literal(&text, "@")) {
        if (!scan_number(&text, &seconds) || *text != '\0')
            return NOT_A_DATE;
        if (seconds >= (uint64_t)(zone_day_from(LAST_YEAR + 1, 1, 1) * DAY / SECOND))
            return OUT_OF_RANGE;
        *period = instant((int64_t)seconds * SECOND);
        return NULL;
    }
    if (strcmp(text, "now") == 0 || read_time_ago(text, now_ns, &time_ns)) {
        *period = instant(time_ns);
        return time_ns >= 0 ? NULL : OUT_OF_RANGE;
    }
    return read_named_unit(text, now_ns, period) ? NULL : read_calendar_date(text, now_ns, period);
}

/* Grafana's now-6M is six months ago, and PCP's 6M is six minutes. */
static bool counts_capital_m(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, "0123456789")) != NULL;) {
        at += 1 + strspn(at + 1, " ");
        if (at[0] == 'M' && !isalpha((uint8_t)at[1]))
            return true;
    }
    return false;
}

const char *dates_parse(const char *text, int64_t now_ns, struct period *period)
{
    if (counts_capital_m(text))
        return "could be in months or in minutes: write mo or min";
    /* Dates that are pasted have hard spaces, and dashes that are not hyphens. */
    static const char *const lookalikes[][2] = {
        {"\u00a0", " "}, {"\u202f", " "}, {"\u2011", "-"}, {"\u2013", "-"}, {"\u2212", "-"}};
    struct text plain = {0};
    while (*text != '\0') {
        size_t i = 0;
        while (i < COUNT_OF(lookalikes) && !scan_literal(&text, lookalikes[i][0]))
            i++;
        char letter = (char)(i < COUNT_OF(lookalikes) ? lookalikes[i][1][0] : *text++);
        if (letter >= 'A' && letter <= 'Z')
            letter += 'a' - 'A';
        if (plain.length > 0 || !isspace((uint8_t)letter))
            text_append_bytes(&plain, &letter, 1);
    }
    while (plain.length > 0 && isspace((uint8_t)plain.data[plain.length - 1]))
        text_truncate(&plain, plain.length - 1);

    struct period found = {0};
    const char *fault = read_date(text_string(&plain), now_ns, &found);
    text_free(&plain);
    if (fault == NULL) {
        period->since_ns = found.since_ns > 0 ? found.since_ns : 0;
        period->until_ns = found.until_ns > 0 ? found.until_ns : 0;
    }
    return fault;
}

static bool read_bound(const char *option, const char *text, int64_t now_ns, int64_t *time_ns)
{
    struct period named = instant(*time_ns);
    const char *fault = text != NULL ? dates_parse(text, now_ns, &named) : NULL;
    if (fault != NULL)
        command_message("--%s: \"%s\" %s", option, text, fault);
    *time_ns = named.since_ns;
    return fault == NULL;
}

bool dates_read_options(const char *zone, const char *since, const char *until,
                        struct period *period)
{
    const char *fault = zone_choose(zone);
    if (fault != NULL) {
        bool chosen = zone != NULL && strcasecmp(zone, "local") != 0;
        command_message("%s: \"%s\" %s", chosen ? "--timezone" : "TZ", chosen ? zone : getenv("TZ"),
                        fault);
        return false;
    }
    int64_t now_ns = clock_wall();
    *period = (struct period){0, INT64_MAX};
    if (!read_bound("since", since, now_ns, &period->since_ns) ||
        !read_bound("until", until, now_ns, &period->until_ns))
        return false;
    if (period->since_ns < period->until_ns)
        return true;
    struct text bounds = {0};
    dates_append(&bounds, period->since_ns);
    text_append(&bounds, " until ");
    dates_append(&bounds, period->until_ns);
    command_message(
        "the period from %s is empty: it ends at the start of the date given to --until",
        text_string(&bounds));
    text_free(&bounds);
    return false;
}

void dates_append(struct text *text, int64_t time_ns)
{
    struct tm clock = zone_clock(time_ns);
    text_append_format(text, "%04d-%02d-%02d", clock.tm_year + 1900, clock.tm_mon + 1,
                       clock.tm_mday);
    if (clock.tm_hour != 0 || clock.tm_min != 0 || clock.tm_sec != 0)
        text_append_format(text, " %02d:%02d", clock.tm_hour, clock.tm_min);
    if (clock.tm_sec != 0)
        text_append_format(text, ":%02d", clock.tm_sec);
}
