#include "jobs/usage/facts.h"

#include "common/alloc.h"
#include "jobs/output/writer.h"
#include "jobs/usage/doubts.h"
#include "jobs/usage/export.h"
#include "jobs/usage/timeline.h"

static json_t *new_array(json_t *object, const char *field)
{
    json_t *array = alloc_checked(json_array());
    json_object_set_new(object, field, array);
    return array;
}

static void append_text(json_t *array, const char *string)
{
    if (string == NULL)
        return;
    struct text printable = {0};
    text_append_printable(&printable, string);
    json_array_append_new(array, json_string(text_string(&printable)));
    text_free(&printable);
}

static void set_names(json_t *object, const char *field, const struct name_list *list)
{
    json_t *array = new_array(object, field);
    for (size_t i = 0; i < list->count; i++)
        append_text(array, list->names[i]);
}

static void set_date(json_t *object, const char *field, int64_t time_ns)
{
    struct text date = {0};
    dates_append(&date, time_ns);
    object_set_text(object, field, text_string(&date));
    text_free(&date);
}

static void set_rows(json_t *facts, const char *field, const struct breakdown *rows)
{
    json_t *array = new_array(facts, field);
    for (size_t i = 0; i < rows->count; i++)
        json_array_append_new(array, export_row(rows->rows[i], &rows->by));
}

static json_t *row_of(const struct totals *totals)
{
    return export_row(&(struct usage_row){.totals = *totals}, &(struct key_list){0});
}

static void set_scope(json_t *facts, const struct survey *survey)
{
    struct period period = survey_period(survey);
    if (period.since_ns > 0)
        set_date(facts, "since", period.since_ns);
    if (period.until_ns < INT64_MAX)
        set_date(facts, "until", period.until_ns);
    char *zone = zone_name();
    object_set_text(facts, "timezone", zone);
    free(zone);

    const struct breakdown *clusters = &survey->overviews[OVERVIEW_CLUSTERS];
    json_t *names = new_array(facts, "clusters");
    for (size_t i = 0; i < clusters->count; i++)
        append_text(names, clusters->rows[i]->names[TEXT_CLUSTER]);

    json_t *only = object_new();
    set_names(only, "users", &survey->question->users);
    set_names(only, "accounts", &survey->question->accounts);
    json_object_set_new(facts, "only", only);
}

static json_t *describe_waster(const struct waster *waster)
{
    json_t *job = row_of(&waster->totals);
    json_object_set_new(job, "cpu_wasted_ns", json_real((double)totals_wasted_ns(&waster->totals)));
    object_set_text(job, "job", waster->texts[TEXT_JOB]);
    object_set_text(job, "array", waster->texts[TEXT_ARRAY]);
    object_set_text(job, "name", waster->texts[TEXT_NAME]);
    for (size_t key = 0; key < SHARED_TEXT_COUNT; key++)
        object_set_text(job, key_names[key], key != TEXT_HOST ? waster->texts[key] : NULL);
    object_set_integer(job, "hosts", (int64_t)waster->host_count);
    set_date(job, "start", waster->start_ns);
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

static double allocation_or_use(const struct totals *totals)
{
    bool is_known = totals_know(totals, SUM_CPU_ALLOCATED_NS);
    return totals_in_units(totals, is_known ? SUM_CPU_ALLOCATED_NS : SUM_CPU_NS, 1);
}

json_t *facts_gather(struct survey *survey)
{
    breakdown_sort(&survey->overviews[OVERVIEW_CLUSTERS], NULL);
    breakdown_sort(&survey->overviews[OVERVIEW_USERS], allocation_or_use);
    breakdown_sort(&survey->overviews[OVERVIEW_ACCOUNTS], allocation_or_use);

    json_t *facts = object_new();
    set_scope(facts, survey);
    json_object_set_new(facts, "total", row_of(&survey->total));
    set_rows(facts, "users", &survey->overviews[OVERVIEW_USERS]);
    set_rows(facts, "accounts", &survey->overviews[OVERVIEW_ACCOUNTS]);
    if (survey->question->wants_rows) {
        json_t *keys = new_array(facts, "by");
        for (size_t i = 0; i < survey->rows.by.count; i++)
            append_text(keys, key_names[survey->rows.by.keys[i]]);
        set_rows(facts, "rows", &survey->rows);
    }
    json_object_set_new(facts, "timeline", timeline_gather(survey));
    json_t *wasteful = new_array(facts, "wasteful");
    for (size_t i = 0; i < survey->wasters.count; i++)
        json_array_append_new(wasteful, describe_waster(&survey->wasters.items[i]));

    json_t *warnings = new_array(facts, "warnings");
    struct warnings doubts = {0};
    doubts_explain(&survey->total, false, &doubts);
    append_warnings(warnings, &survey->warnings);
    append_warnings(warnings, &doubts);
    warnings_free(&doubts);
    return facts;
}
