#include "common/interval.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <ctype.h>
#include <strings.h>

static const struct {
    const char *spellings[5];
    int64_t ns;
} units[] = {
    {{"ms", "msec", "msecs", "millisecond", "milliseconds"}, MILLISECOND},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"m", "min", "mins", "minute", "minutes"}, MINUTE},
    {{"h", "hr", "hrs", "hour", "hours"}, HOUR},
    {{"d", "day", "days"}, DAY},
    {{"w", "wk", "week", "weeks"}, 7 * DAY},
    /* The longest that they can be, so that nothing is removed early. */
    {{"month", "months"}, 31 * DAY},
    {{"y", "yr", "yrs", "year", "years"}, 366 * DAY},
};

static bool scan_decimal(const char **cursor, double *number)
{
    uint64_t whole = 0;
    bool any = scan_number(cursor, &whole);
    *number = (double)whole;
    if (scan_literal(cursor, ".")) {
        double weight = 1;
        for (; isdigit((uint8_t) * *cursor); (*cursor)++) {
            weight /= 10;
            *number += (**cursor - '0') * weight;
            any = true;
        }
    }
    return any;
}

static bool scan_unit(const char **cursor, int64_t *unit_ns)
{
    size_t length = 0;
    while (isalpha((uint8_t)(*cursor)[length]))
        length++;
    for (size_t unit = 0; unit < COUNT_OF(units); unit++) {
        for (size_t i = 0; i < COUNT_OF(units[unit].spellings); i++) {
            const char *spelling = units[unit].spellings[i];
            if (spelling != NULL && strlen(spelling) == length &&
                strncasecmp(*cursor, spelling, length) == 0) {
                *cursor += length;
                *unit_ns = units[unit].ns;
                return true;
            }
        }
    }
    return false;
}

bool interval_parse(const char *text, int64_t *length_ns)
{
    const double longest_ns = 100.0 * 366 * DAY;
    double total_ns = 0;
    scan_spaces(&text);
    do {
        double number = 0;
        int64_t unit_ns = SECOND;
        if (!scan_decimal(&text, &number))
            return false;
        scan_spaces(&text);
        /* Only the last number may go without a unit: "1 000" is not one second. */
        if (*text != '\0' && !scan_unit(&text, &unit_ns))
            return false;
        scan_spaces(&text);
        total_ns += number * (double)unit_ns;
    } while (*text != '\0');

    if (total_ns > longest_ns)
        return false;
    *length_ns = (int64_t)total_ns;
    return true;
}
