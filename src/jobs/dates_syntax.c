#include "jobs/dates_syntax.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"
#include "jobs/zone.h"

#include <ctype.h>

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

const char *dates_take_apart(const char *text, struct written_date *date)
{
    *date = (struct written_date){NOT_WRITTEN, NOT_WRITTEN, NOT_WRITTEN, NOT_WRITTEN,
                                  NOT_WRITTEN, NOT_WRITTEN, NOT_WRITTEN};
    struct reading reading = {date, text};
    const char *fault = NULL;
    while (fault == NULL && *reading.at != '\0') {
        if (isdigit((uint8_t)*reading.at))
            fault = scan_digits(&reading);
        else if (strchr(LETTERS, *reading.at) != NULL)
            fault = scan_letters(&reading);
        else if (reading.at != text && strchr(" \t,-/._", *reading.at) != NULL)
            reading.at++;
        else
            fault = NOT_A_DATE;
    }
    return fault != NULL ? fault : place_numbers(&reading);
}
