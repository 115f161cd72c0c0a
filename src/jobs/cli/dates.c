#include "jobs/cli/dates.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/interval.h"
#include "common/scan.h"
#include "jobs/message.h"

#include <ctype.h>
#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { DAY_S = 86400 };

#define RULE_NAME "([A-Za-z]{3,}|<[-+A-Za-z0-9]{3,}>)"
#define RULE_OFFSET "[-+]?([01]?[0-9]|2[0-4])(:[0-5][0-9]){0,2}"
#define RULE_CHANGE ",(J?[0-9]+|M[0-9]+\\.[1-5]\\.[0-6])(/[-+]?[0-9:]+)?"

static bool is_posix_rule(const char *name)
{
    regex_t rule;
    if (regcomp(&rule,
                "^" RULE_NAME RULE_OFFSET "(" RULE_NAME "(" RULE_OFFSET ")?((" RULE_CHANGE
                "){2})?)?$",
                REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&rule, name, 0, NULL, 0) == 0;
    regfree(&rule);
    return matches;
}

static bool is_zone_file(const char *name)
{
    const char *folder = getenv("TZDIR");
    if (folder == NULL || folder[0] == '\0')
        folder = "/usr/share/zoneinfo";
    char *path = alloc_format("%s/%s", name[0] == '/' ? "" : folder, name);
    struct text magic = {0};
    bool found = file_read(path, 4, &magic) >= 0 && strncmp(text_string(&magic), "TZif", 4) == 0;
    text_free(&magic);
    free(path);
    return found;
}

static bool is_utc(const char *name)
{
    return strcasecmp(name, "UTC") == 0 || strcasecmp(name, "GMT") == 0 ||
           strcasecmp(name, "Z") == 0;
}

static const char *zone_error(const char *name)
{
    if (strstr(name, "right/") != NULL)
        return "counts leap seconds, which the ledger does not";
    if (is_utc(name) || is_zone_file(name + (name[0] == ':')) || is_posix_rule(name))
        return NULL;
    return "is not a known time zone, such as Europe/Berlin, UTC or +05:30";
}

/* Scans +01, +0100 or +01:00, in seconds east of UTC. */
static bool zone_scan_offset(const char **cursor, int32_t *east_s)
{
    const char *at = *cursor + 1;
    uint32_t hours = 0;
    uint32_t minutes = 0;
    if ((**cursor != '+' && **cursor != '-') || !scan_number32(&at, &hours))
        return false;
    if (at - *cursor == 5) {
        minutes = hours % 100;
        hours /= 100;
    } else if (at - *cursor > 3 || (scan_literal(&at, ":") && (strspn(at, "0123456789") != 2 ||
                                                               !scan_number32(&at, &minutes)))) {
        return false;
    }
    if (hours > 14 || minutes > 59)
        return false;
    *east_s = (**cursor == '+' ? 60 : -60) * (int32_t)(60 * hours + minutes);
    *cursor = at;
    return true;
}

static void set_zone(const char *name)
{
    setenv("TZ", name, 1);
    tzset();
}

const char *zone_choose(const char *name)
{
    if (name == NULL || strcasecmp(name, "local") == 0) {
        name = getenv("TZ");
        tzset();
        return name != NULL && name[0] != '\0' ? zone_error(name) : NULL;
    }
    const char *end = name;
    int32_t east_s = 0;
    if (zone_scan_offset(&end, &east_s) && *end == '\0') {
        int minutes = abs(east_s) / 60;
        char *rule = alloc_format("<%c%02d%02d>%c%d:%02d", name[0], minutes / 60, minutes % 60,
                                  east_s > 0 ? '-' : '+', minutes / 60, minutes % 60);
        set_zone(rule);
        free(rule);
        return NULL;
    }
    bool from_utc = strncasecmp(name, "UTC", 3) == 0 || strncasecmp(name, "GMT", 3) == 0;
    if (from_utc && strpbrk(name, "123456789") != NULL && strchr(name, ',') == NULL)
        return "is east of UTC to some and west to others: write just the offset, as in +02:00";
    const char *error = zone_error(name);
    if (error == NULL)
        set_zone(is_utc(name) ? "UTC" : name);
    return error;
}

char *zone_name(void)
{
    char target[PATH_MAX] = "";
    const char *name = getenv("TZ");
    if (name != NULL && name[0] == '<')
        return alloc_format("%.*s", (int)strcspn(name + 1, ">"), name + 1);
    if (name != NULL && strstr(name, "/etc/localtime") == NULL)
        return alloc_string(name[0] != '\0' ? name + (name[0] == ':') : "UTC");
    if (readlink("/etc/localtime", target, sizeof target - 1) > 0 &&
        (name = strstr(target, "zoneinfo/")) != NULL)
        return alloc_string(name + strlen("zoneinfo/"));
    return alloc_string("local time");
}

static struct tm clock_at(time_t seconds)
{
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    return parts;
}

static struct tm zone_clock(int64_t time_ns)
{
    return clock_at(time_ns / SECOND);
}

/* Not mktime, which picks one of two instants, or invents one, without saying so. */
/* When local clocks show this reading: never, once, or twice in ascending order. */
static int zone_instants(int64_t reading_s, int64_t instants_s[2])
{
    const long offsets[] = {clock_at(reading_s - DAY_S).tm_gmtoff,
                            clock_at(reading_s + DAY_S).tm_gmtoff};
    int count = 0;
    for (int i = 0; i < (offsets[0] == offsets[1] ? 1 : 2); i++) {
        if (clock_at(reading_s - offsets[i]).tm_gmtoff == offsets[i])
            instants_s[count++] = reading_s - offsets[i];
    }
    return count;
}

int64_t zone_day_start(int32_t day)
{
    int64_t midnight_s = (int64_t)day * DAY_S;
    int64_t instants_s[2];
    if (zone_instants(midnight_s, instants_s) > 0)
        return instants_s[0] * SECOND;
    int64_t before_s = midnight_s - DAY_S;
    int64_t after_s = midnight_s + DAY_S;
    while (after_s - before_s > 1) {
        int64_t middle_s = before_s + (after_s - before_s) / 2;
        *(middle_s + clock_at(middle_s).tm_gmtoff < midnight_s ? &before_s : &after_s) = middle_s;
    }
    return after_s * SECOND;
}

int32_t zone_day_of(int64_t time_ns)
{
    int32_t day = (int32_t)(time_ns / DAY) + 1;
    while (zone_day_start(day) > time_ns)
        day--;
    return day;
}

struct tm zone_date_of(int32_t day)
{
    time_t seconds = (time_t)day * DAY_S;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

/* Months count from 1. A month or day beyond its range runs over into the next. */
static int32_t zone_day_from(int year, int month, int day_of_month)
{
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day_of_month};
    return (int32_t)(timegm(&parts) / DAY_S);
}

int32_t zone_first_day(int32_t day, enum calendar_unit unit, int shift)
{
    static const int lengths[] = {
        [CALENDAR_MONTH] = 1, [CALENDAR_QUARTER] = 3, [CALENDAR_YEAR] = 12};
    if (unit == CALENDAR_DAY)
        return day + shift;
    struct tm date = zone_date_of(day);
    if (unit == CALENDAR_WEEK)
        return day - (date.tm_wday + 6) % 7 + 7 * shift;
    int months = lengths[unit];
    return zone_day_from(date.tm_year + 1900, (date.tm_mon / months + shift) * months + 1, 1);
}

/* Takes a written date apart, with no regard to the calendar or the zone. */

#define NOT_A_DATE "is not a date such as 2026-03-01, 2026-03-01 14:30, March 2026 or 3 days ago"

enum { NOT_WRITTEN = -1 };

struct written_date {
    int year;
    int quarter;
    int month;
    int day;
    int weekday;      /* Sunday is 0 */
    int relative_day; /* yesterday is 0, today 1 and tomorrow 2 */
    int64_t clock_ns;
    bool is_last; /* as in "last monday" */
    bool has_offset;
    int32_t east_s;
    char zone[8]; /* an abbreviation, or empty */
};

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

struct reading {
    struct written_date *date;
    const char *at;
    /* The numbers that are no part of a time. */
    int numbers[3];
    size_t widths[3];
    size_t count;
};

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"sunday",   "monday", "tuesday", "wednesday",
                                       "thursday", "friday", "saturday"};
static const char *const relative_days[] = {"yesterday", "today", "tomorrow"};

static bool set_once(int *part, int value)
{
    bool first = *part == NOT_WRITTEN;
    *part = value;
    return first;
}

/* Three letters of a name are enough. */
static int find_name(const char *word, size_t length, const char *const *names, size_t count)
{
    for (size_t i = 0; length >= 3 && i < count; i++) {
        if (strncmp(word, names[i], length) == 0)
            return (int)i;
    }
    return NOT_WRITTEN;
}

static bool scan_word(const char **cursor, const char *word)
{
    return strspn(*cursor, LETTERS) == strlen(word) && scan_literal(cursor, word);
}

static bool scan_two_digits(const char **cursor, int *number)
{
    if (strspn(*cursor, DIGITS) < 2)
        return false;
    *number = 10 * ((*cursor)[0] - '0') + (*cursor)[1] - '0';
    *cursor += 2;
    return true;
}

static int64_t scan_fraction(const char **cursor)
{
    int64_t fraction_ns = 0;
    if ((**cursor == '.' || **cursor == ',') && isdigit((uint8_t)(*cursor)[1])) {
        for (int64_t worth = SECOND / 10; isdigit((uint8_t) * ++*cursor); worth /= 10)
            fraction_ns += worth * (**cursor - '0');
    }
    return fraction_ns;
}

/* The hours that "am" or "pm" adds, if one follows. */
static int scan_half_of_day(const char **cursor)
{
    scan_spaces(cursor);
    if (scan_word(cursor, "am") || scan_literal(cursor, "a.m."))
        return 0;
    return scan_word(cursor, "pm") || scan_literal(cursor, "p.m.") ? 12 : NOT_WRITTEN;
}

static void scan_zone(struct reading *reading)
{
    struct written_date *date = reading->date;
    const char **at = &reading->at;
    date->has_offset = scan_word(at, "z") || scan_word(at, "utc") || scan_word(at, "gmt");
    date->has_offset |= zone_scan_offset(at, &date->east_s);
}

/* 14:30, 14:30:05.25, 2pm and, after ISO 8601's T, 143005. */
static const char *scan_clock(struct reading *reading)
{
    const char **at = &reading->at;
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!scan_two_digits(at, &hours))
        hours = *(*at)++ - '0';
    if ((scan_literal(at, ":") || isdigit((uint8_t) * *at)) && !scan_two_digits(at, &minutes))
        return NOT_A_DATE;
    int64_t fraction_ns = 0;
    if (scan_literal(at, ":") || isdigit((uint8_t) * *at)) {
        if (!scan_two_digits(at, &seconds))
            return NOT_A_DATE;
        fraction_ns = scan_fraction(at);
    }
    if (isdigit((uint8_t) * *at) || reading->date->clock_ns != NOT_WRITTEN)
        return NOT_A_DATE;
    int half = scan_half_of_day(at);
    bool valid = minutes < 60 && seconds < 60 && (half < 0 || (hours >= 1 && hours <= 12));
    if (half >= 0)
        hours = hours % 12 + half;
    reading->date->clock_ns = hours * HOUR + minutes * MINUTE + seconds * SECOND + fraction_ns;
    if (!valid || reading->date->clock_ns > DAY)
        return "has a time that no clock shows";
    scan_spaces(at);
    scan_zone(reading);
    return NULL;
}

static const char *scan_digits(struct reading *reading)
{
    size_t width = strspn(reading->at, DIGITS);
    const char *after = reading->at + width;
    if (*after == ':' || scan_half_of_day(&after) != NOT_WRITTEN)
        return width <= 2 ? scan_clock(reading) : NOT_A_DATE;
    uint32_t number = 0;
    if (width >= 9 && width <= 10 && reading->count == 0)
        return "may be seconds since 1970: if so, put @ before it";
    if (width > 8 || reading->count == COUNT_OF(reading->numbers) ||
        !scan_number32(&reading->at, &number))
        return NOT_A_DATE;
    reading->numbers[reading->count] = (int)number;
    reading->widths[reading->count++] = width;
    static const char *const ordinals[] = {"st", "nd", "rd", "th"};
    for (size_t i = 0; i < COUNT_OF(ordinals); i++)
        scan_word(&reading->at, ordinals[i]);
    return NULL;
}

static const char *take_zone_name(struct written_date *date, const char *word, size_t length)
{
    if (date->has_offset || date->zone[0] != '\0')
        return NOT_A_DATE;
    if (scan_word(&word, "utc") || scan_word(&word, "gmt") || scan_word(&word, "z"))
        date->has_offset = true;
    else if (date->clock_ns != NOT_WRITTEN && length >= 3 && length < sizeof date->zone)
        memcpy(date->zone, word, length);
    else
        return NOT_A_DATE;
    return NULL;
}

/* One that names no month or day. */
static const char *take_other_word(struct written_date *date, const char *word, size_t length)
{
    if (scan_word(&word, "at") || scan_word(&word, "of"))
        return NULL;
    if (scan_word(&word, "last")) {
        date->is_last = true;
        return NULL;
    }
    bool is_noon = scan_word(&word, "noon");
    if (!is_noon && !scan_word(&word, "midnight"))
        return take_zone_name(date, word, length);
    if (date->clock_ns != NOT_WRITTEN)
        return NOT_A_DATE;
    date->clock_ns = is_noon ? 12 * HOUR : 0;
    return NULL;
}

static const char *scan_letters(struct reading *reading)
{
    struct written_date *date = reading->date;
    const char *word = reading->at;
    size_t length = strspn(word, LETTERS);
    reading->at += length;
    if (length == 1 && word[0] == 't' && isdigit((uint8_t)word[1]))
        return scan_clock(reading);
    if (length == 1 && word[0] == 'q' && word[1] >= '1' && word[1] <= '4')
        return set_once(&date->quarter, *reading->at++ - '0') ? NULL : NOT_A_DATE;

    int found = find_name(word, length, months, COUNT_OF(months));
    if (found != NOT_WRITTEN)
        return set_once(&date->month, found + 1) ? NULL : NOT_A_DATE;
    found = find_name(word, length, weekdays, COUNT_OF(weekdays));
    if (found != NOT_WRITTEN)
        return set_once(&date->weekday, found) ? NULL : NOT_A_DATE;
    found = find_name(word, length, relative_days, COUNT_OF(relative_days));
    if (found != NOT_WRITTEN)
        return set_once(&date->relative_day, found) ? NULL : NOT_A_DATE;
    return take_other_word(date, word, length);
}

/* With the year last, only a number above 12 tells the day from the month. */
static const char *place_day_and_month(struct written_date *date, int first, int second)
{
    if (first != second && first <= 12 && second <= 12)
        return "could have the day or the month first: write it as YYYY-MM-DD";
    date->month = second <= 12 ? second : first;
    date->day = second <= 12 ? first : second;
    return NULL;
}

static const char *place_numbers(const struct reading *reading)
{
    struct written_date *date = reading->date;
    bool has_name = date->month != NOT_WRITTEN || date->quarter != NOT_WRITTEN;
    if (reading->count == 1 && reading->widths[0] == 8 && !has_name) {
        date->year = reading->numbers[0] / 10000;
        date->month = reading->numbers[0] / 100 % 100;
        date->day = reading->numbers[0] % 100;
        return NULL;
    }
    int small[3] = {0};
    size_t count = 0;
    for (size_t i = 0; i < reading->count; i++) {
        if (reading->widths[i] <= 2)
            small[count++] = reading->numbers[i];
        else if (reading->widths[i] != 4 || !set_once(&date->year, reading->numbers[i]))
            return NOT_A_DATE;
    }
    if (count == 0)
        return NULL;
    if (date->year == NOT_WRITTEN && (!has_name || count > 1))
        return reading->count > 1 ? "needs a year of four digits" : NOT_A_DATE;
    if (has_name) {
        date->day = small[0];
        return count == 1 ? NULL : NOT_A_DATE;
    }
    if (count == 2 && reading->widths[0] != 4)
        return reading->widths[2] == 4 ? place_day_and_month(date, small[0], small[1]) : NOT_A_DATE;
    date->month = small[0];
    date->day = count == 2 ? small[1] : NOT_WRITTEN;
    return NULL;
}

/* Takes lower case. Returns null, or what is wrong with the text. */
static const char *dates_take_apart(const char *text, struct written_date *date)
{
    *date = (struct written_date){NOT_WRITTEN, NOT_WRITTEN, NOT_WRITTEN, NOT_WRITTEN,
                                  NOT_WRITTEN, NOT_WRITTEN, NOT_WRITTEN};
    struct reading reading = {date, text};
    const char *error = NULL;
    while (error == NULL && *reading.at != '\0') {
        if (isdigit((uint8_t)*reading.at))
            error = scan_digits(&reading);
        else if (strchr(LETTERS, *reading.at) != NULL)
            error = scan_letters(&reading);
        else if (reading.at != text && strchr(" \t,-/._", *reading.at) != NULL)
            reading.at++;
        else
            error = NOT_A_DATE;
    }
    return error != NULL ? error : place_numbers(&reading);
}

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
    static const char *const spellings[][6] = {
        [CALENDAR_DAY] = {"day", "days", "d"},
        [CALENDAR_WEEK] = {"week", "weeks", "w", "wk", "wks"},
        [CALENDAR_MONTH] = {"month", "months", "mo"},
        [CALENDAR_QUARTER] = {"quarter", "quarters"},
        [CALENDAR_YEAR] = {"year", "years", "y", "yr", "yrs"}};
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
    enum calendar_unit unit = CALENDAR_DAY;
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
    static const int sizes[] = {[CALENDAR_DAY] = 1,
                                [CALENDAR_WEEK] = 7,
                                [CALENDAR_MONTH] = 1,
                                [CALENDAR_QUARTER] = 3,
                                [CALENDAR_YEAR] = 12};
    int32_t today = zone_day_of(now_ns);
    int32_t day = today - count * sizes[unit];
    if (unit >= CALENDAR_MONTH) {
        int32_t first = zone_first_day(today, CALENDAR_MONTH, -count * sizes[unit]);
        int32_t last = zone_first_day(first, CALENDAR_MONTH, 1) - 1;
        day = first + zone_date_of(today).tm_mday - 1;
        day = day < last ? day : last;
    }
    if (day < 0)
        return -DAY;
    int64_t time_ns = now_ns - (today - day) * DAY;
    return time_ns + (zone_clock(now_ns).tm_gmtoff - zone_clock(time_ns).tm_gmtoff) * SECOND;
}

/*
 * "3 days ago", "a day ago", "last 3 days", "-3d", "now-3days", "3d". A bare number is none of
 * these.
 */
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
    enum calendar_unit unit = CALENDAR_DAY;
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
    *unit = CALENDAR_DAY;
    if (date->year == NOT_WRITTEN && month == NOT_WRITTEN)
        return find_near_day(date, today, day);
    if (date->relative_day != NOT_WRITTEN || date->is_last ||
        (in_quarter && (date->month != NOT_WRITTEN || date->day != NOT_WRITTEN)))
        return NOT_A_DATE;
    if (month == NOT_WRITTEN)
        *unit = CALENDAR_YEAR;
    else if (date->day == NOT_WRITTEN)
        *unit = in_quarter ? CALENDAR_QUARTER : CALENDAR_MONTH;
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
    enum calendar_unit unit = CALENDAR_DAY;
    const char *error = dates_take_apart(text, &date);
    if (error == NULL) {
        int64_t there_ns = now_ns + date.east_s * SECOND;
        error = find_day(&date, date.has_offset ? (int32_t)(there_ns / DAY) : zone_day_of(now_ns),
                         &day, &unit);
    }
    if (error != NULL)
        return error;
    if (unit != CALENDAR_DAY && (date.clock_ns != NOT_WRITTEN || date.weekday != NOT_WRITTEN))
        return "needs the day of the month";
    if (date.weekday != NOT_WRITTEN && date.weekday != zone_date_of(day).tm_wday)
        return "is not on that day of the week";
    if (date.clock_ns != NOT_WRITTEN) {
        error = find_instant(&date, day, &period->since_ns);
        period->until_ns = period->since_ns;
    } else if (date.has_offset) {
        *period = (struct period){day * DAY, zone_first_day(day, unit, 1) * DAY};
    } else {
        *period = whole(day, unit, 0);
    }
    return error;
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
    const char *error = read_date(text_string(&plain), now_ns, &found);
    text_free(&plain);
    if (error == NULL) {
        period->since_ns = found.since_ns > 0 ? found.since_ns : 0;
        period->until_ns = found.until_ns > 0 ? found.until_ns : 0;
    }
    return error;
}

static bool read_bound(const char *option, const char *text, int64_t now_ns, int64_t *time_ns)
{
    struct period named = instant(*time_ns);
    const char *error = text != NULL ? dates_parse(text, now_ns, &named) : NULL;
    if (error != NULL)
        message_print("--%s: \"%s\" %s", option, text, error);
    *time_ns = named.since_ns;
    return error == NULL;
}

bool dates_read_options(const char *zone, const char *since, const char *until,
                        struct period *period)
{
    const char *error = zone_choose(zone);
    if (error != NULL) {
        bool chosen = zone != NULL && strcasecmp(zone, "local") != 0;
        message_print("%s: \"%s\" %s", chosen ? "--timezone" : "TZ", chosen ? zone : getenv("TZ"),
                      error);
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
    message_print("the period from %s is empty: it ends at the start of the date given to --until",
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
