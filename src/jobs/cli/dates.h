/* Dates as people type them, and the local time zone and calendar. Call zone_choose first. */
#ifndef JOBS_CLI_DATES_H
#define JOBS_CLI_DATES_H

#include "common/clock.h"
#include "common/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* The local time zone and its calendar. A local day is counted from 1970-01-01. */

enum calendar_unit { CALENDAR_DAY, CALENDAR_WEEK, CALENDAR_MONTH, CALENDAR_QUARTER, CALENDAR_YEAR };

/*
 * Makes a zone the local one: "Europe/Berlin", "UTC", "+05:30", a POSIX rule or "local". Null
 * checks the one in TZ, since the C library takes UTC for any that it does not know.
 * Returns null, or what is wrong with the name.
 */
const char *zone_choose(const char *name);
/* As it was chosen, or as the system calls it. The caller frees it. */
char *zone_name(void);

int32_t zone_day_of(int64_t time_ns);
/* Midnight, or the day's first instant if the clocks skip that. */
int64_t zone_day_start(int32_t day);

struct tm zone_date_of(int32_t day);
/* The first day of the unit that holds `day`, or of the one `shift` later. A week's is Monday. */
int32_t zone_first_day(int32_t day, enum calendar_unit unit, int shift);

/*
 * The whole year, month or day that the text names, or for a time of day an empty period there.
 * Returns null, or what is wrong with the text. docs/reference/usage.md lists the forms.
 */
const char *dates_parse(const char *text, int64_t now_ns, struct period *period);

/*
 * Applies --timezone, then reads --since and --until, each as the first instant that it names.
 * Any may be null: the period then runs from 0, or to INT64_MAX. False after a message.
 */
bool dates_read_options(const char *zone, const char *since, const char *until,
                        struct period *period);

/* In local time, as briefly as is exact to the second: 2026-03-01, or 2026-03-01 14:30. */
void dates_append(struct text *text, int64_t time_ns);

#endif
