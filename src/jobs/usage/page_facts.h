/*
 * The facts that `usage --format html` gives to page_write_usage: one JSON object.
 * Whatever is unknown is left out, and any array may be empty.
 *
 *   since, until    the period in local time, "2026-03-01" or "2026-03-01 14:30"; `until` is not
 *                   part of it. Without the options they are those of the jobs found, if any
 *   timezone        "Europe/Berlin"
 *   clusters        the names found, as an array
 *   only            {users, accounts}: arrays of what --user and --account chose
 *   total           a ROW for everything
 *   users, accounts arrays of ROWs, each with `user` or `account`, the largest allocation first
 *   by, rows        the keys of --by as an array, and the ROWs for them; only if --by was given
 *   timeline        use over time:
 *     step            "day", "week" or "month"
 *     dates           the first day of each step, "2026-03-01", with none missing
 *     total           VALUES for each figure, under its name
 *     users, accounts for each figure, the 8 that have most of it as {name, values}, the most
 *                     first; then {others, values}, where `others` counts the rest that have any
 *   wasteful        the 20 jobs with most of each kind of waste, by CPU time wasted. Each is a ROW
 *                   for its part of the period, with `job`, `array`, `name`, `user`, `cluster`,
 *                   `account`, `partition`, `program`, `hosts` (a count) and `start` (local time)
 *   wasteful_users  the ROWs of the users who wasted any, in the same order
 *   warnings        an array of {kind, text}: see warning_kind_name. `text` is a whole message
 *
 * A ROW has the fields of `usage --format json`. A sum too large for json_int_t is a real, so
 * read each with json_number_value.
 *
 * VALUES is an array as long as `dates`. An item is null if it is unknown; where no job ran, hours
 * and kWh are 0. An array that would have no measured value is left out.
 */
#ifndef JOBS_USAGE_PAGE_FACTS_H
#define JOBS_USAGE_PAGE_FACTS_H

#include <jansson.h>

struct aggregate;

/* Sorts the overviews as it goes, and drops rows from them. */
json_t *page_facts_gather(struct aggregate *aggregate);

#endif
