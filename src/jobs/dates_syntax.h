/* Takes a written date apart, with no regard to the calendar or the zone. */
#ifndef JOBS_DATES_SYNTAX_H
#define JOBS_DATES_SYNTAX_H

#include <stdbool.h>
#include <stdint.h>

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

/* Takes lower case. Returns null, or what is wrong with the text. */
const char *dates_take_apart(const char *text, struct written_date *date);

#endif
