#include "common/alloc.h"
#include "jobs/output/page/frame.h"
#include "jobs/output/page/html.h"
#include "jobs/output/page/page.h"

#include <string.h>

enum { MAX_ROWS_OPEN = 25 };

#define ENERGY "{energy_estimate:=true}≈\u00a0{energy_uj:uj}", "{energy_uj:uj}"
#define NO_GPUS "{gpu_allocated_ns:=0}<span class=none>none</span>"
#define NAME(field) {"<bdi>{" field "}</bdi>"}, true
#define WASTE_COLUMNS(is_by_cpu)                                                                   \
    {"CPU-hours wasted", {"{cpu_wasted_hours:hours}"}, .is_descending = (is_by_cpu)},              \
        {"GiB-hours wasted", {"{memory_wasted_gib_hours:hours}"}},                                 \
    {                                                                                              \
        "GPU-hours wasted", {"{gpu_wasted_hours:hours}"}, .otherwise = NO_GPUS                     \
    }
#define USE_COLUMNS                                                                                \
    {"CPU use", {SHARE("cpu_efficiency")}}, {"Memory use", {SHARE("memory_efficiency")}},          \
    {                                                                                              \
        "GPU use", {SHARE("gpu_utilization")}, .otherwise = NO_GPUS                                \
    }

static const struct card cards[] = {
    {"Jobs",
     {"{jobs:count}"},
     {"{jobs_started:count} started in the period",
      "{jobs_incomplete:some}{jobs_incomplete:count} incomplete",
      "{oom_kills:some}OOM kills: {oom_kills:count}"}},
    {"CPU",
     {SHARE("cpu_efficiency"), "{cpu_ns:ns}"},
     {"{cpu_ns:ns} used", "{cpu_allocated_ns:ns} billed",
      "{cpu_wasted_hours:hours} CPU-hours wasted"}},
    {"Memory",
     {SHARE("memory_efficiency")},
     {"{memory_efficiency:known}peak need against the limit",
      "{memory_needed_peak_bytes:bytes} needed at most",
      "{memory_wasted_gib_hours:hours} GiB-hours wasted"}},
    {"GPU",
     {SHARE("gpu_utilization")},
     {"{gpu_busy_ns:ns} busy", "{gpu_allocated_ns:some}{gpu_allocated_ns:ns} billed",
      "{gpu_wasted_hours:hours} GPU-hours wasted"}},
    {"Energy",
     {ENERGY},
     {"{jobs_with_energy:some}from {jobs_with_energy:count} of the jobs",
      "{energy_estimate:=true}an estimate: nodes were shared"}},
};

static const struct table_column key_columns[] = {
    {"User", NAME("user")}, {"Account", NAME("account")}, {"Partition", NAME("partition")},
    {"QOS", NAME("qos")},   {"Outcome", NAME("outcome")}, {"Program", NAME("program")},
    {"Node", NAME("host")}, {"Cluster", NAME("cluster")}, {"Day", NAME("day")},
    {"Week", NAME("week")}, {"Month", NAME("month")},     {"Quarter", NAME("quarter")},
    {"Year", NAME("year")},
};

static const struct table_column figure_columns[] = {
    {"Jobs", {"{jobs:count}"}},
    {"CPU used", {"{cpu_ns:ns}"}},
    {"CPU billed", {"{cpu_allocated_ns:ns}"}},
    {"CPU use", {SHARE("cpu_efficiency")}},
    {"Memory use", {SHARE("memory_efficiency")}},
    {"GPU billed", {"{gpu_allocated_ns:some}{gpu_allocated_ns:ns}"}, .otherwise = NO_GPUS},
    {"GPU use", {SHARE("gpu_utilization")}, .otherwise = NO_GPUS},
    {"Energy", {ENERGY}},
    {"OOM kills", {"{oom_kills:count}"}},
    WASTE_COLUMNS(false),
};

static const struct table_column wasteful_user_columns[] = {
    {"User", NAME("user")},
    WASTE_COLUMNS(true),
    {"Jobs", {"{jobs:count}"}},
    USE_COLUMNS,
};

static const struct table_column wasteful_job_columns[] = {
    {"Job", {"<bdi>{array}</bdi>", "<bdi>{job}</bdi>"}, true},
    {"User", NAME("user")},
    WASTE_COLUMNS(true),
    {"Name", NAME("name")},
    {"Program", NAME("program")},
    {"Account", NAME("account")},
    {"Start", {"{start}"}},
    {"Nodes", {"{hosts:count}"}},
    USE_COLUMNS,
};

static void write_table(struct text *body, const char *attributes, const char *title,
                        const json_t *rows, const struct table_column *columns, size_t count)
{
    if (json_array_size(rows) == 0)
        return;
    text_append_format(body,
                       "<details%s><summary><h2>%s</h2> <span class=note>%zu</span></summary>",
                       attributes, title, json_array_size(rows));
    html_table(body, rows, columns, count);
    text_append(body, "</details>\n");
}

static void write_totals(struct text *body, const char *title, const json_t *rows)
{
    struct table_column columns[COUNT_OF(key_columns) + COUNT_OF(figure_columns)];
    memcpy(columns, key_columns, sizeof key_columns);
    memcpy(columns + COUNT_OF(key_columns), figure_columns, sizeof figure_columns);
    write_table(body, json_array_size(rows) <= MAX_ROWS_OPEN ? " open" : "", title, rows, columns,
                COUNT_OF(columns));
}

static void write_heading(struct text *body, const json_t *facts)
{
    text_append(body, "<header><h1>Usage");
    html_fill(body, facts, " <bdi class=name>{clusters}</bdi>");
    text_append(body, "</h1></header>\n<dl>");
    html_fill(body, facts, ITEM("From", "{since}"));
    html_fill(body, facts, ITEM("Before", "{until}"));
    html_fill(body, facts, ITEM("Time zone", "{timezone}"));
    html_fill(body, json_object_get(facts, "only"), ITEM("Only users", "<bdi>{users}</bdi>"));
    html_fill(body, json_object_get(facts, "only"), ITEM("Only accounts", "<bdi>{accounts}</bdi>"));
    html_fill(body, json_object_get(facts, "only"),
              ITEM("Only partitions", "<bdi>{partitions}</bdi>"));
    text_append(body, "</dl>\n");
}

bool page_write_usage(const json_t *facts, FILE *stream)
{
    struct text title = {0};
    struct text body = {0};
    HTML_FILL_FIRST(&title, facts, "Usage from {since} until {until}", "Usage");
    write_heading(&body, facts);
    write_table(&body, " class=worst open", "Users who waste most",
                json_object_get(facts, "wasteful_users"), wasteful_user_columns,
                COUNT_OF(wasteful_user_columns));
    write_table(&body, " class=worst open", "Jobs that waste most",
                json_object_get(facts, "wasteful"), wasteful_job_columns,
                COUNT_OF(wasteful_job_columns));
    text_append(&body, CARDS_OPEN);
    html_cards(&body, json_object_get(facts, "total"), cards, COUNT_OF(cards));
    text_append(&body, CARDS_CLOSE);
    html_extra_figures(&body, json_object_get(facts, "total"));
    html_list(&body, "<ul class=problems>", json_object_get(facts, "warnings"), "<li>{text}");
    text_append(&body, "<div id=charts><noscript>The charts need JavaScript.</noscript></div>\n");
    write_totals(&body, "Totals", json_object_get(facts, "rows"));
    write_totals(&body, "Users", json_object_get(facts, "users"));
    write_totals(&body, "Accounts", json_object_get(facts, "accounts"));

    json_t *data = alloc_checked(json_pack("{ss}", "page", "usage"));
    json_object_set(data, "timeline", json_object_get(facts, "timeline"));
    bool written = frame_write(&title, &body, data, stream);
    json_decref(data);
    text_free(&title);
    text_free(&body);
    return written;
}
