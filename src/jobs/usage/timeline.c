#include "jobs/usage/timeline.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/output/writer.h"

#include <math.h>

enum { MAX_SERIES = 8 };

struct steps {
    int32_t *first_days;
    size_t count;
};

static struct steps steps_of(const struct breakdown *in_time)
{
    struct steps steps = {0};
    int32_t first = INT32_MAX;
    int32_t last = INT32_MIN;
    for (size_t i = 0; i < in_time->count; i++) {
        int32_t day = in_time->rows[i]->first_day;
        first = day < first ? day : first;
        last = day > last ? day : last;
    }
    size_t capacity = 0;
    for (int32_t day = first; day <= last; day = zone_first_day(day, in_time->unit, 1)) {
        steps.first_days = alloc_room(steps.first_days, &capacity, steps.count + 1, sizeof day);
        steps.first_days[steps.count++] = day;
    }
    return steps;
}

static int compare_days(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

/* Only the sums: a job that is in two rows would be counted twice. */
static void add_row(struct totals *series, struct steps steps, const struct usage_row *row)
{
    const int32_t *day =
        bsearch(&row->first_day, steps.first_days, steps.count, sizeof *day, compare_days);
    struct totals *totals = &series[day - steps.first_days];
    for (size_t sum = 0; sum < SUM_COUNT; sum++)
        totals->sums[sum] += row->totals.sums[sum];
    totals->known |= row->totals.known;
    totals->jobs[TRAIT_ANY] = 1;
}

/* A unit of 0 means a ratio. */
static void set_array(json_t *series, const char *name, const struct totals *totals, size_t count,
                      enum sum sum, double unit)
{
    json_t *values = alloc_checked(json_array());
    bool is_measured = false;
    for (size_t i = 0; i < count; i++) {
        double value =
            unit > 0 ? totals_in_units(&totals[i], sum, unit) : totals_ratio(&totals[i], sum);
        is_measured |= isfinite(value);
        if (unit > 0 && totals[i].jobs[TRAIT_ANY] == 0)
            value = 0;
        json_array_append_new(values,
                              isfinite(value) ? json_real(round(value * 1e6) / 1e6) : json_null());
    }
    if (is_measured)
        json_object_set(series, name, values);
    json_decref(values);
}

static json_t *series_of(const struct totals *totals, size_t count)
{
    json_t *series = object_new();
    set_array(series, "cpu_hours", totals, count, SUM_CPU_NS, (double)HOUR);
    set_array(series, "cpu_allocated_hours", totals, count, SUM_CPU_ALLOCATED_NS, (double)HOUR);
    set_array(series, "cpu_efficiency", totals, count, SUM_PAIRED_CPU_NS, 0);
    set_array(series, "gpu_allocated_hours", totals, count, SUM_GPU_ALLOCATED_NS, (double)HOUR);
    set_array(series, "energy_kwh", totals, count, SUM_ENERGY_UJ, UJ_PER_KWH);
    return series;
}

static json_t *series_by(const struct breakdown *ranked, const struct breakdown *in_time,
                         struct steps steps)
{
    unsigned key = ranked->by.keys[0];
    size_t named = ranked->count < MAX_SERIES ? ranked->count : MAX_SERIES;
    struct totals *totals = alloc_zeroed((named + 1) * steps.count, sizeof *totals);
    for (size_t i = 0; i < in_time->count; i++) {
        size_t rank = 0;
        while (rank < named && ranked->rows[rank]->names[key] != in_time->rows[i]->names[key])
            rank++;
        add_row(totals + rank * steps.count, steps, in_time->rows[i]);
    }
    json_t *all = alloc_checked(json_array());
    for (size_t rank = 0; rank <= named && rank < ranked->count; rank++) {
        json_t *series = series_of(totals + rank * steps.count, steps.count);
        if (rank < named)
            object_set_text(series, key_names[key], ranked->rows[rank]->names[key]);
        else
            object_set_integer(series, "others", (int64_t)(ranked->count - named));
        json_array_append_new(all, series);
    }
    free(totals);
    return all;
}

static json_t *dates_of(struct steps steps)
{
    json_t *dates = alloc_checked(json_array());
    for (size_t i = 0; i < steps.count; i++) {
        struct text date = {0};
        breakdown_append_key(&date, &(struct usage_row){.first_day = steps.first_days[i]}, KEY_DAY);
        json_array_append_new(dates, json_string(text_string(&date)));
        text_free(&date);
    }
    return dates;
}

json_t *timeline_gather(const struct survey *survey)
{
    const struct breakdown *overviews = survey->overviews;
    const struct breakdown *in_time = &overviews[OVERVIEW_TIME];
    struct steps steps = steps_of(in_time);
    struct totals *totals = alloc_zeroed(steps.count, sizeof *totals);
    for (size_t i = 0; i < in_time->count; i++)
        add_row(totals, steps, in_time->rows[i]);
    json_t *timeline = alloc_checked(json_pack(
        "{ss so so so so}", "step", key_names[in_time->by.keys[0]], "dates", dates_of(steps),
        "total", series_of(totals, steps.count), "users",
        series_by(&overviews[OVERVIEW_USERS], &overviews[OVERVIEW_USERS_IN_TIME], steps),
        "accounts",
        series_by(&overviews[OVERVIEW_ACCOUNTS], &overviews[OVERVIEW_ACCOUNTS_IN_TIME], steps)));
    free(totals);
    free(steps.first_days);
    return timeline;
}
