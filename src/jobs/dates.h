/* Dates as people type them, in the local zone: call zone_choose first. */
#ifndef JOBS_DATES_H
#define JOBS_DATES_H

#include "common/text.h"
#include "jobs/zone.h"

/* Half-open. */
struct period {
    int64_t since_ns;
    int64_t until_ns;
};

/*
 * The whole year, month or day that the text names, or for a time of day an empty period there.
 * Returns null, or what is wrong with the text. docs/usage.md lists the forms.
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
