#include "jobs/usage/page_facts.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/model/job.h"
#include "jobs/model/json.h"
#include "jobs/usage/columns.h"

#include <float.h>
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
    size_t capacity = 1;
    steps.first_days = alloc_zeroed(capacity, sizeof *steps.first_days);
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

struct figure {
    const char *name;
    enum field field;
    double unit; /* 0 for the CPU efficiency */
    bool is_by_group;
};

static const struct figure figures[] = {
    {"cpu_hours", FIELD_CPU, (double)HOUR},
    {"cpu_allocated_hours", FIELD_CPU_ALLOCATED_TIME, (double)HOUR, true},
    {"cpu_efficiency", FIELD_CPU_ALLOCATED_TIME, 0, true},
    {"gpu_busy_hours", FIELD_GPU_BUSY, (double)HOUR},
    {"gpu_allocated_hours", FIELD_GPU_ALLOCATED_TIME, (double)HOUR, true},
    {"energy_kwh", FIELD_ENERGY, MICROJOULES_PER_KWH, true},
};

enum { CHARTED_COUNT = COUNT_OF(figures) + WASTE_COUNT };

static struct figure charted_figure(size_t position)
{
    if (position < COUNT_OF(figures))
        return figures[position];
    const struct waste_info *waste = &wastes[position - COUNT_OF(figures)];
    return (struct figure){waste->name, waste->figure, waste->per_hour, true};
}

/* Null if none is measured. */
static json_t *values_of(const struct sum *sums, size_t count, struct figure figure)
{
    json_t *values = array_new();
    bool is_measured = false;
    for (const struct sum *sum = sums; sum < sums + count; sum++) {
        double value =
            figure.unit > 0 ? sum_real(sum, figure.field) / figure.unit : sum_ratio(sum, RATIO_CPU);
        is_measured |= isfinite(value);
        if (figure.unit > 0 && sum->jobs[FLAG_ANY] == 0)
            value = 0;
        json_array_append_new(values,
                              isfinite(value) ? json_real(round(value * 1e6) / 1e6) : json_null());
    }
    if (is_measured)
        return values;
    json_decref(values);
    return NULL;
}

/* The rows that have most of a figure, the most first, and how many have any. */
struct largest {
    const struct usage_row *rows[MAX_SERIES + 1];
    size_t count;
    size_t of;
};

static struct largest find_largest(const struct breakdown *groups, enum field field)
{
    struct largest largest = {0};
    for (size_t i = 0; i < groups->count; i++) {
        amount own = sum_amount(&groups->rows[i]->sum, field);
        if (own == 0)
            continue;
        size_t place = largest.count;
        for (; place > 0 && sum_amount(&largest.rows[place - 1]->sum, field) < own; place--)
            largest.rows[place] = largest.rows[place - 1];
        largest.rows[place] = groups->rows[i];
        largest.count = MIN(largest.count + 1, MAX_SERIES);
        largest.of++;
    }
    return largest;
}

static json_t *groups_of(const struct breakdown *groups, const struct breakdown *in_time,
                         struct steps steps, struct figure figure)
{
    enum row_key key = groups->by.keys[0];
    struct largest named = find_largest(groups, figure.field);
    struct sum *sums = alloc_zeroed((named.count + 1) * steps.count, sizeof *sums);
    for (size_t i = 0; i < in_time->count; i++) {
        size_t rank = 0;
        while (rank < named.count && named.rows[rank]->names[key] != in_time->rows[i]->names[key])
            rank++;
        add_row(sums + rank * steps.count, steps, in_time->rows[i]);
    }
    json_t *all = array_new();
    for (size_t rank = 0; rank <= named.count && rank < named.of; rank++) {
        json_t *values = values_of(sums + rank * steps.count, steps.count, figure);
        if (values == NULL)
            continue;
        json_t *group = object_new();
        if (rank < named.count)
            object_set_text(group, "name", named.rows[rank]->names[key]);
        else
            object_set_integer(group, "others", (int64_t)(named.of - named.count));
        json_object_set_new(group, "values", values);
        json_array_append_new(all, group);
    }
    free(sums);
    return all;
}

static json_t *series_by(const struct breakdown *groups, const struct breakdown *in_time,
                         struct steps steps)
{
    json_t *series = object_new();
    for (size_t i = 0; i < CHARTED_COUNT; i++) {
        struct figure figure = charted_figure(i);
        json_t *own = figure.is_by_group ? groups_of(groups, in_time, steps, figure) : NULL;
        if (json_array_size(own) > 0)
            json_object_set(series, figure.name, own);
        json_decref(own);
    }
    return series;
}

static json_t *series_of(const struct sum *sums, size_t count)
{
    json_t *series = object_new();
    for (size_t i = 0; i < CHARTED_COUNT; i++) {
        json_t *values = values_of(sums, count, charted_figure(i));
        if (values != NULL)
            json_object_set_new(series, charted_figure(i).name, values);
    }
    return series;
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
    run_set_member(job, &wasteful->identity, FIELD_PROGRAM);
    object_set_integer(job, "hosts", (int64_t)wasteful->host_count);
    set_date(job, "start", run_start(&wasteful->identity));
    return job;
}

static int compare_by_cpu_waste(const void *left, const void *right)
{
    const struct wasteful_job *one = *(const struct wasteful_job *const *)left;
    const struct wasteful_job *other = *(const struct wasteful_job *const *)right;
    int order = INDEX_ORDER(sum_amount(&other->sum, FIELD_CPU_WASTED),
                            sum_amount(&one->sum, FIELD_CPU_WASTED));
    return order != 0 ? order : INDEX_ORDER(one->serial, other->serial);
}

/* A job can be among the worst in several ways. */
static void set_wasteful_jobs(json_t *facts, const struct aggregate *aggregate)
{
    const struct wasteful_job *all[WASTE_COUNT * MAX_WASTEFUL_JOBS];
    size_t count = 0;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        for (size_t i = 0; i < aggregate->wasteful[waste].count; i++)
            all[count++] = &aggregate->wasteful[waste].items[i];
    }
    qsort(all, count, sizeof(struct wasteful_job *), compare_by_cpu_waste);
    json_t *jobs = new_array(facts, "wasteful");
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || all[i]->serial != all[i - 1]->serial)
            json_array_append_new(jobs, describe_wasteful_job(all[i]));
    }
}

static void set_wasteful_users(json_t *facts, struct breakdown *users)
{
    const struct waste_thresholds any = {{true, true, true}, {DBL_MIN, DBL_MIN, DBL_MIN}};
    breakdown_sort(users, breakdown_by_waste[WASTE_CPU]);
    breakdown_keep(users, &any, 0);
    set_rows(facts, "wasteful_users", users);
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
    set_wasteful_jobs(facts, aggregate);
    set_wasteful_users(facts, &aggregate->overviews[OVERVIEW_USERS]);

    json_t *warnings = new_array(facts, "warnings");
    struct warnings flags = {0};
    usage_explain_flags(&aggregate->total, false, &flags);
    append_warnings(warnings, &aggregate->warnings);
    append_warnings(warnings, &flags);
    warnings_free(&flags);
    return facts;
}
