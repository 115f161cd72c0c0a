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
 *     total           a SERIES
 *     users, accounts arrays of at most 8 SERIES, the largest first, each with `user` or `account`
 *                     unless that is unknown; then one with `others`, how many more it adds up
 *   wasteful        at most 20 jobs, those that left most CPU time unused first. Each is a ROW for
 *                   its part of the period, with `cpu_wasted_ns`, `job`, `array`, `name`, `user`,
 *                   `cluster`, `account`, `partition`, `hosts` (a count) and `start` (local time)
 *   warnings        an array of {kind, text}: see warning_kind_name. `text` is a whole message
 *
 * A ROW has the fields of `usage --format json`. A sum too large for json_int_t is a real, so
 * read each with json_number_value.
 *
 * A SERIES has arrays as long as `dates`: cpu_hours, cpu_allocated_hours, cpu_efficiency,
 * gpu_allocated_hours and energy_kwh. An item is null if it is unknown; where no job ran, hours
 * and kWh are 0. An array that would have no measured value is left out.
 */
#ifndef JOBS_USAGE_PAGE_FACTS_H
#define JOBS_USAGE_PAGE_FACTS_H

#include <jansson.h>

struct aggregate;

/* Sorts the overviews as it goes. */
json_t *page_facts_gather(struct aggregate *aggregate);

#endif
