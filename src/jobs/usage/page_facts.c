#include "jobs/usage/page_facts.h"

#include "common/alloc.h"
#include "jobs/model/job.h"
#include "jobs/model/json.h"
#include "jobs/usage/columns.h"

#include <sys/param.h>

/* The timeline */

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
        first = MIN(first, in_time->rows[i]->first_day);
        last = MAX(last, in_time->rows[i]->first_day);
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

static void add_row(struct sum *series, struct steps steps, const struct usage_row *row)
{
    const int32_t *day =
        bsearch(&row->first_day, steps.first_days, steps.count, sizeof *day, compare_days);
    struct sum *sum = &series[day - steps.first_days];
    sum_add_amounts(sum, &row->sum);
    sum->jobs[FLAG_ANY] = 1;
}

static const struct array {
    const char *name;
    enum field figure;
    double unit; /* 0 for the CPU efficiency */
} arrays[] = {
    {"cpu_hours", FIELD_CPU, (double)HOUR},
    {"cpu_allocated_hours", FIELD_CPU_ALLOCATED_TIME, (double)HOUR},
    {"cpu_efficiency"},
    {"gpu_allocated_hours", FIELD_GPU_ALLOCATED_TIME, (double)HOUR},
    {"energy_kwh", FIELD_ENERGY, MICROJOULES_PER_KWH},
};

static json_t *series_of(const struct sum *sums, size_t count)
{
    json_t *series = object_new();
    for (const struct array *array = arrays; array < arrays + COUNT_OF(arrays); array++) {
        json_t *values = array_new();
        bool is_measured = false;
        for (const struct sum *sum = sums; sum < sums + count; sum++) {
            double value = array->unit > 0 ? sum_real(sum, array->figure) / array->unit
                                           : sum_ratio(sum, RATIO_CPU);
            is_measured |= isfinite(value);
            if (array->unit > 0 && sum->jobs[FLAG_ANY] == 0)
                value = 0;
            json_array_append_new(values, isfinite(value) ? json_real(round(value * 1e6) / 1e6)
                                                          : json_null());
        }
        if (is_measured)
            json_object_set(series, array->name, values);
        json_decref(values);
    }
    return series;
}

static json_t *series_by(const struct breakdown *ranked, const struct breakdown *in_time,
                         struct steps steps)
{
    enum row_key key = ranked->by.keys[0];
    size_t named = MIN(ranked->count, MAX_SERIES);
    struct sum *sums = alloc_zeroed((named + 1) * steps.count, sizeof *sums);
    for (size_t i = 0; i < in_time->count; i++) {
        size_t rank = 0;
        while (rank < named && ranked->rows[rank]->names[key] != in_time->rows[i]->names[key])
            rank++;
        add_row(sums + rank * steps.count, steps, in_time->rows[i]);
    }
    json_t *all = array_new();
    for (size_t rank = 0; rank <= named && rank < ranked->count; rank++) {
        json_t *series = series_of(sums + rank * steps.count, steps.count);
        if (rank < named)
            object_set_text(series, row_keys[key].name, ranked->rows[rank]->names[key]);
        else
            object_set_integer(series, "others", (int64_t)(ranked->count - named));
        json_array_append_new(all, series);
    }
    free(sums);
    return all;
}

static json_t *dates_of(struct steps steps)
{
    json_t *dates = array_new();
    for (size_t i = 0; i < steps.count; i++) {
        struct text date = {0};
        breakdown_append_key(&date, &(struct usage_row){.first_day = steps.first_days[i]}, KEY_DAY);
        array_add_text(dates, "%s", date.data);
        text_free(&date);
    }
    return dates;
}

/* The overviews of users and accounts must have the largest first. */
static json_t *timeline_of(const struct breakdown *overviews)
{
    const struct breakdown *in_time = &overviews[OVERVIEW_TIME];
    struct steps steps = steps_of(in_time);
    struct sum *sums = alloc_zeroed(steps.count, sizeof *sums);
    for (size_t i = 0; i < in_time->count; i++)
        add_row(sums, steps, in_time->rows[i]);
    json_t *timeline = alloc_checked(json_pack(
        "{ss so so so so}", "step", row_keys[in_time->by.keys[0]].name, "dates", dates_of(steps),
        "total", series_of(sums, steps.count), "users",
        series_by(&overviews[OVERVIEW_USERS], &overviews[OVERVIEW_USERS_IN_TIME], steps),
        "accounts",
        series_by(&overviews[OVERVIEW_ACCOUNTS], &overviews[OVERVIEW_ACCOUNTS_IN_TIME], steps)));
    free(sums);
    free(steps.first_days);
    return timeline;
}

/* The rest */

static json_t *new_array(json_t *object, const char *name)
{
    json_t *array = array_new();
    json_object_set_new(object, name, array);
    return array;
}

static void set_names(json_t *object, const char *name, const struct name_list *list)
{
    json_t *array = new_array(object, name);
    for (size_t i = 0; i < list->count; i++)
        array_add_text(array, "%s", list->names[i]);
}

static void set_date(json_t *object, const char *name, int64_t time_ns)
{
    struct text date = {0};
    dates_append(&date, time_ns);
    object_set_text(object, name, text_string(&date));
    text_free(&date);
}

static void set_rows(json_t *facts, const char *name, const struct breakdown *rows)
{
    struct table table = usage_record_table(&rows->by, FORMAT_JSON);
    json_t *array = new_array(facts, name);
    for (size_t i = 0; i < rows->count; i++)
        json_array_append_new(array, table_row_object(&table, rows->rows[i]));
    table_free(&table);
}

static json_t *describe_sum(const struct sum *sum)
{
    struct table table = usage_record_table(&(struct key_list){0}, FORMAT_JSON);
    json_t *object = table_row_object(&table, &(struct usage_row){.sum = *sum});
    table_free(&table);
    return object;
}

static void set_scope(json_t *facts, const struct aggregate *aggregate)
{
    struct period period = aggregate_period(aggregate);
    if (period.since_ns > 0)
        set_date(facts, "since", period.since_ns);
    if (period.until_ns < INT64_MAX)
        set_date(facts, "until", period.until_ns);
    char *zone = zone_name();
    object_set_text(facts, "timezone", zone);
    free(zone);

    const struct breakdown *clusters = &aggregate->overviews[OVERVIEW_CLUSTERS];
    json_t *names = new_array(facts, "clusters");
    for (size_t i = 0; i < clusters->count; i++) {
        if (clusters->rows[i]->names[KEY_CLUSTER] != NULL)
            array_add_text(names, "%s", clusters->rows[i]->names[KEY_CLUSTER]);
    }

    json_t *only = object_new();
    set_names(only, "users", &aggregate->query->users);
    set_names(only, "accounts", &aggregate->query->accounts);
    set_names(only, "partitions", &aggregate->query->partitions);
    json_object_set_new(facts, "only", only);
}

static json_t *describe_wasteful_job(const struct wasteful_job *wasteful)
{
    json_t *job = describe_sum(&wasteful->sum);
    json_t *identity = run_to_json(&wasteful->identity, JOB_IDENTITY);
    json_object_update_missing(job, identity);
    json_decref(identity);
    object_set_real(job, "cpu_wasted_ns", (double)sum_unused(&wasteful->sum, RATIO_CPU));
    object_set_integer(job, "hosts", (int64_t)wasteful->host_count);
    set_date(job, "start", run_start(&wasteful->identity));
    return job;
}

static void append_warnings(json_t *array, const struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        json_t *warning = object_new();
        object_set_text(warning, "kind", warning_kind_name(warnings->items[i].kind));
        object_set_text(warning, "text", warnings->items[i].text);
        json_array_append_new(array, warning);
    }
}

static double allocation_or_use(const struct sum *sum)
{
    bool is_known = sum_has(sum, FIELD_CPU_ALLOCATED_TIME);
    return sum_real(sum, is_known ? FIELD_CPU_ALLOCATED_TIME : FIELD_CPU);
}

json_t *page_facts_gather(struct aggregate *aggregate)
{
    breakdown_sort(&aggregate->overviews[OVERVIEW_CLUSTERS], NULL);
    breakdown_sort(&aggregate->overviews[OVERVIEW_USERS], allocation_or_use);
    breakdown_sort(&aggregate->overviews[OVERVIEW_ACCOUNTS], allocation_or_use);

    json_t *facts = object_new();
    set_scope(facts, aggregate);
    json_object_set_new(facts, "total", describe_sum(&aggregate->total));
    set_rows(facts, "users", &aggregate->overviews[OVERVIEW_USERS]);
    set_rows(facts, "accounts", &aggregate->overviews[OVERVIEW_ACCOUNTS]);
    if (aggregate->query->wants_rows) {
        json_t *keys = new_array(facts, "by");
        for (size_t i = 0; i < aggregate->rows.by.count; i++)
            array_add_text(keys, "%s", row_keys[aggregate->rows.by.keys[i]].name);
        set_rows(facts, "rows", &aggregate->rows);
    }
    json_object_set_new(facts, "timeline", timeline_of(aggregate->overviews));
    json_t *wasteful = new_array(facts, "wasteful");
    for (size_t i = 0; i < aggregate->wasteful_count; i++)
        json_array_append_new(wasteful, describe_wasteful_job(&aggregate->wasteful[i]));

    json_t *warnings = new_array(facts, "warnings");
    struct warnings flags = {0};
    usage_explain_flags(&aggregate->total, false, &flags);
    append_warnings(warnings, &aggregate->warnings);
    append_warnings(warnings, &flags);
    warnings_free(&flags);
    return facts;
}
