#include "common/alloc.h"
#include "common/index.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"
#include "jobs/model/outcome.h"
#include "jobs/output/page/charts.h"
#include "jobs/output/page/frame.h"
#include "jobs/output/page/html.h"
#include "jobs/output/page/page.h"

#include <math.h>
#include <string.h>

/* With the style and the script, a page stays under 5 MB, unless it has hundreds of nodes. */
enum { CONTENT_BYTES = 4750000, MIN_CHART_BYTES = 1000000 };
enum { MAX_STEPS_DRAWN = 20000, MAX_ROWS_OPEN = 16 };

#define READ_AND_WRITTEN(kind)                                                                     \
    "<div class=pair>{" kind "_read_bytes:bytes} <small>read</small><br>"                          \
    "{" kind "_write_bytes:bytes} <small>written</small></div>"

#define ALARM(words) "<b class=alarm>" words "</b>"
#define ALARM_TAG(words) "<span class='tag alarm'>" words "</span>"
#define NOTE(words) "<p class=note>" words "</p>"
#define OUTCOME_COLUMN                                                                             \
    {                                                                                              \
        "Outcome",                                                                                 \
            {"{outcome:=failed}{exit_code:some}" ALARM("exit code {exit_code:count}"),             \
             "{outcome:=failed}{exit_signal:some}" ALARM("signal {exit_signal:count}"),            \
             "{outcome}"},                                                                         \
            true, "{state}"                                                                        \
    }

static const struct card cards[] = {
    {"CPU",
     {SHARE("cpu_efficiency"), "{cpu_ns:ns}"},
     {"{cpu_ns:ns} used of {cpu_usable_ns:ns}", "CPUs allocated: {cpus_allocated:count}",
      "Cores: {cores_allocated:count}",
      "{cpus_source:=node}against the whole node: nothing confines the job",
      "CPUs billed: {cpus_billed:count} ({cpu_allocated_ns:ns})",
      "{cpu_throttled_ns:some}throttled for {cpu_throttled_ns:ns}",
      "others used {cpu_others_ns:ns} on its CPUs",
      "{between_steps_s:some}{between_steps_s:seconds} between steps",
      "{around_steps_s:some}{around_steps_s:seconds} before and after steps"}},
    {"Memory",
     {"{oom_limit_bytes:known}100%<span class=bar><i style=width:100%></i></span>",
      SHARE("memory_efficiency"), "{memory_needed_peak_bytes:bytes}"},
     {ALARM("step <bdi>{oom_step}</bdi> ran out of its {oom_limit_bytes:bytes}"),
      "{memory_needed_peak_bytes:bytes} needed of {memory_limit_bytes:bytes}",
      "{memory_peak_bytes:bytes} charged, with cache",
      "{oom_kills:=0}{memory_sufficient_bytes:bytes} would have been enough",
      "{swap_peak_bytes:some}{swap_peak_bytes:bytes} more in swap",
      "{memory_high_hits:some}held back at {memory_high_bytes:bytes} (memory.high)",
      "{nodes_reported:several}on <bdi>{memory_host}</bdi>, the fullest node",
      ALARM("{oom_kills:some}OOM kills: {oom_kills:count}")}},
    {"GPU",
     {SHARE("gpu_utilization")},
     {"{gpus_allocated:some}GPUs allocated: {gpus_allocated:count}",
      "{gpu_memory_peak_bytes:bytes} of memory at most",
      "{gpu_energy_uj:some}{gpu_energy_uj:uj} of energy"}},
    {"Energy",
     {"{energy_estimate:=true}≈\u00a0{energy_uj:uj}", "{energy_uj:uj}"},
     {"{power_mean_w:watts} on average", "measured by {energy_source}",
      "{energy_estimate:=true}an estimate",
      "{energy_whole_node:=false}not all of the node is measured",
      "{energy_coverage:partial}for {energy_coverage:percent} of the time"}},
    {"I/O",
     {READ_AND_WRITTEN("storage"), READ_AND_WRITTEN("fs"), READ_AND_WRITTEN("io")},
     {"{storage_read_bytes:known}on disks and file servers",
      "{storage_read_bytes:unknown}{fs_read_bytes:known}with cache hits and pipes",
      "{storage_read_bytes:known}with cache hits and pipes: {fs_read_bytes:bytes} read, "
      "{fs_write_bytes:bytes} written",
      "on local disks: {io_read_bytes:bytes} read, {io_write_bytes:bytes} written"}},
};

static const struct table_column host_columns[] = {
    {"Node", {"<bdi>{host}</bdi>"}, true},
    {"Attempt", {"{attempt:count}"}},
    {"State", {"{complete:=false}" ALARM("incomplete"), "{state}"}, true},
    {"Elapsed", {"{elapsed_s:seconds}"}},
    {"CPUs", {"{cpus_allocated:count}"}},
    {"CPU use", {SHARE("cpu_efficiency")}},
    {"Memory needed", {"{memory_needed_peak_bytes:bytes}"}},
    {"Limit", {"{memory_limit_bytes:bytes}"}},
    {"OOM kills", {"{oom_kills:count}"}},
    {"Read", {"{storage_read_bytes:bytes}", "{fs_read_bytes:bytes} in all"}},
    {"Written", {"{storage_write_bytes:bytes}", "{fs_write_bytes:bytes} in all"}},
    {"Energy", {"{energy_uj:uj}"}},
};

static const struct table_column step_columns[] = {
    {"Step", {"<bdi>{step}</bdi>"}, true},
    {"Name", {"<bdi>{name}</bdi>"}, true},
    {"Attempt", {"{attempt:count}"}},
    OUTCOME_COLUMN,
    {"State", {"{complete:=false}" ALARM("incomplete"), "{state}"}, true},
    {"Start", {"{start:time}"}},
    {"Elapsed", {"{elapsed_s:seconds}"}},
    {"Nodes", {"{nodes_reported:count}"}},
    {"CPU time", {"{cpu_ns:ns}"}},
    {"CPU use", {SHARE("cpu_efficiency")}},
    {"Memory needed", {"{memory_needed_peak_bytes:bytes}"}},
    {"OOM kills", {"{oom_kills:count}"}},
};

static const struct table_column member_columns[] = {
    {"Job", {"<bdi>{id}</bdi>"}, true},
    OUTCOME_COLUMN,
    {"Figures", {"{complete:=false}" ALARM("incomplete")}, true, "{complete:=true}whole"},
    {"Elapsed", {"{elapsed_s:seconds}"}},
    {"CPU use", {SHARE("cpu_efficiency")}},
    {"Memory needed", {"{memory_needed_peak_bytes:bytes}"}},
    {"Limit", {"{memory_limit_bytes:bytes}"}},
    {"GPU use", {SHARE("gpu_utilization")}},
};

static const struct table_column gpu_columns[] = {
    {"Node", {"<bdi>{host}</bdi>"}, true},
    {"GPU", {"<span title=\"{uuid}\">{gpu}</span>", "{gpu}"}, true},
    {"Model", {"<bdi>{model}</bdi>"}, true},
    {"Use", {SHARE("gpu_utilization")}},
    {"Shared", {"{gpu_shared:=true}yes", "{gpu_shared:=false}no"}, true},
    {"Memory peak", {"{gpu_memory_peak_bytes:bytes}"}},
    {"Memory", {"{gpu_memory_total_bytes:bytes}"}},
    {"Throttled", {"{gpu_throttled_ns:ns}"}},
    {"Energy", {"{gpu_energy_uj:uj}"}},
    {"ECC errors", {"{gpu_ecc_corrected:count} corrected, {gpu_ecc_uncorrected:count} not"}},
};

static double number_of(const json_t *facts, const char *field)
{
    return json_number_value(json_object_get(facts, field));
}

/* `count` is left out if it is negative. */
static void write_tag(struct text *body, const struct outcome *outcome, int64_t count)
{
    bool is_open = outcome >= &outcomes[outcome_position("running")];
    const char *style = is_open || outcome == outcomes ? "" : " alarm";
    text_append_format(body, "<span class='tag%s'>",
                       strcmp(outcome->name, "running") == 0 ? " live" : style);
    if (count >= 0)
        text_append_format(body, "%lld ", (long long)count);
    text_append_format(body, "%s%s</span>", outcome->words,
                       strcmp(outcome->name, "unknown") == 0 ? ", outcome unknown" : "");
}

static void write_outcome(struct text *body, const json_t *facts)
{
    const json_t *counts = json_object_get(facts, "outcomes");
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        if (member_integer(counts, outcomes[i].name) > 0)
            write_tag(body, &outcomes[i], member_integer(counts, outcomes[i].name));
    }
    if (counts == NULL)
        write_tag(body, outcome_of_object(facts), UNKNOWN);
    HTML_FILL_FIRST(
        body, facts, ALARM_TAG("{exit_signal:some}signal {exit_signal:count}"),
        ALARM_TAG("{exit_code:some}exit code {exit_code:count}"),
        ALARM_TAG("{derived_exit_code:some}a step exited with {derived_exit_code:count}"),
        ALARM_TAG("{jobs_missing:some}{jobs_missing:count} with no record"));
}

static void write_heading(struct text *body, const json_t *facts)
{
    HTML_FILL_FIRST(body, facts, "{whole:=array}<header><h1>Array <bdi>{job}</bdi>",
                    "<header><h1>Job <bdi>{job}</bdi>");
    html_fill(body, facts, " <bdi class=name>{name}</bdi>");
    text_append(body, "</h1>");
    write_outcome(body, facts);
    html_fill(body, facts, ALARM_TAG("{complete:=false}figures incomplete"));
    text_append(body, "</header>\n");
}

static void write_details(struct text *body, const json_t *facts)
{
    static const char *const items[] = {
        ITEM("Partition", "<bdi>{partition}</bdi>"),
        ITEM("QOS", "<bdi>{qos}</bdi>"),
        ITEM("Cluster", "<bdi>{cluster}</bdi>"),
        ITEM("Array task", "<bdi>{array}</bdi>"),
        ITEM("Component", "<bdi>{het}</bdi>"),
        ITEM("In the queue", "{wait_s:seconds}"),
        ITEM("Start", "{start:time}"),
        ITEM("Elapsed", "{elapsed_s:seconds}"),
        ITEM("Time limit", "{time_limit_s:seconds}"),
        ITEM("Limit used", "{time_efficiency:percent}"),
        ITEM("Suspended", "{suspended_s:seconds}"),
        ITEM("As of", "{time:time}"),
        ITEM("Attempts", "{attempts:several}{attempts:count}"),
    };
    text_append(body, "<dl>");
    HTML_FILL_FIRST(body, facts, ITEM("User", "<bdi>{user}</bdi>"), ITEM("User id", "{uid:id}"));
    HTML_FILL_FIRST(
        body, facts,
        ITEM("Account", "{account_source:=environment}<bdi>{account}</bdi> (unverified)"),
        ITEM("Account", "<bdi>{account}</bdi>"));
    for (size_t i = 0; i < COUNT_OF(items); i++)
        html_fill(body, facts, items[i]);
    const json_t *hosts = json_object_get(facts, "hosts");
    if (json_array_size(hosts) == 0)
        html_fill(body, facts, ITEM("Nodes", "<bdi>{node_list}</bdi>"));
    else if (number_of(facts, "nodes_reported") < number_of(facts, "nodes"))
        html_fill(body, facts,
                  ITEM("Nodes", ALARM("{nodes_reported:count} of {nodes:count} nodes")));
    else if (json_array_size(hosts) == 1)
        html_fill(body, json_array_get(hosts, 0), ITEM("Node", "<bdi>{host}</bdi>"));
    else
        html_fill(body, facts, ITEM("Nodes", "{nodes_reported:count}"));
    text_append(body, "</dl>\n");
}

static void write_advice(struct text *body, const json_t *facts, const json_t *problems)
{
    html_list(body, "<ul class=advice>", json_object_get(facts, "advice"),
              "<li data-kind=\"{kind}\">{text:advice}");
    HTML_FILL_FIRST(
        body, facts, NOTE("{no_verdict:=short}The job is too short to be judged."),
        NOTE("{no_verdict:=incomplete}The figures are incomplete, so the job is not judged."),
        NOTE("{no_verdict:=unmeasured}No node has given figures of it."),
        NOTE("{no_verdict:=not_started}It has not run."),
        NOTE("Not judged, for want of data: {unjudged}."));
    if (json_array_size(json_object_get(facts, "advice")) == 0)
        html_fill(body, facts, NOTE("{no_verdict:unknown}{unjudged:unknown}No advice."));
    for (size_t i = 0; i < json_array_size(problems); i++) {
        text_append(body, i == 0 ? "<ul class=problems><li>" : "<li>");
        const char *problem = json_string_value(json_array_get(problems, i));
        html_text(body, problem != NULL ? problem : "");
        text_append(body, i + 1 == json_array_size(problems) ? "</ul>\n" : "");
    }
}

struct ranked {
    size_t position;
    double weight;
};

static int compare_weights(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->weight != b->weight ? INDEX_ORDER(b->weight, a->weight)
                                  : INDEX_ORDER(a->position, b->position);
}

static int compare_positions(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct ranked *)left)->position,
                       ((const struct ranked *)right)->position);
}

/* A new array of the rows that have most of the field, in their order. */
static json_t *largest(const json_t *rows, const char *field, size_t most)
{
    size_t count = json_array_size(rows);
    struct ranked *ranks = alloc_zeroed(count + 1, sizeof *ranks);
    for (size_t i = 0; i < count; i++)
        ranks[i] = (struct ranked){i, number_of(json_array_get(rows, i), field)};
    qsort(ranks, count, sizeof *ranks, compare_weights);
    count = count < most ? count : most;
    qsort(ranks, count, sizeof *ranks, compare_positions);
    json_t *chosen = alloc_checked(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append(chosen, json_array_get(rows, ranks[i].position));
    free(ranks);
    return chosen;
}

/* A table of more than `most` rows has those that are highest in the field. */
struct listing {
    const char *title;
    const char *array;
    const struct table_column *columns;
    size_t column_count;
    size_t most;
    const char *field;
    const char *chosen_by;
};

static const struct listing listings[] = {
    {"Worst", "worst", member_columns, COUNT_OF(member_columns), 1024, "cpu_ns", "CPU time"},
    {"Jobs", "members", member_columns, COUNT_OF(member_columns), 1024, "cpu_ns", "CPU time"},
    {"Nodes", "hosts", host_columns, COUNT_OF(host_columns), 1024, "cpu_ns", "CPU time"},
    {"GPUs", "gpus", gpu_columns, COUNT_OF(gpu_columns), 1024, "gpu_busy_ns", "use"},
    {"Steps", "steps", step_columns, COUNT_OF(step_columns), 50, "cpu_ns", "CPU time"},
};

static void write_listing(struct text *body, const json_t *facts, const struct listing *listing)
{
    const json_t *all = json_object_get(facts, listing->array);
    size_t count = json_array_size(all);
    /* Where all the members are in view, the worst would only repeat them. */
    if (count == 0 || (strcmp(listing->array, "worst") == 0 &&
                       json_array_size(json_object_get(facts, "members")) <= MAX_ROWS_OPEN))
        return;
    text_append_format(body, "<details%s><summary><h2>%s</h2> <span class=note>",
                       count <= MAX_ROWS_OPEN ? " open" : "", listing->title);
    if (count > listing->most)
        text_append_format(body, "the %zu with most %s, of ", listing->most, listing->chosen_by);
    text_append_format(body, "%zu</span></summary>\n", count);

    struct table_column *columns = alloc_zeroed(listing->column_count, sizeof *columns);
    size_t column_count = 0;
    for (size_t i = 0; i < listing->column_count; i++) {
        if (number_of(facts, "attempts") > 1 || strcmp(listing->columns[i].title, "Attempt") != 0)
            columns[column_count++] = listing->columns[i];
    }
    json_t *rows = largest(all, listing->field, listing->most);
    html_table(body, rows, columns, column_count);
    json_decref(rows);
    free(columns);
    text_append(body, "</details>\n");
}

static json_t *or_null(const json_t *facts, const char *field)
{
    json_t *value = json_object_get(facts, field);
    return value != NULL ? value : json_null();
}

/* See Step in decode.js. */
static json_t *timeline_of(const json_t *all, int64_t origin_ns)
{
    json_t *steps = largest(all, "elapsed_s", MAX_STEPS_DRAWN);
    json_t *timeline = alloc_checked(json_array());
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        int64_t start_ns = ledger_record_time(step, "start");
        int64_t end_ns = ledger_record_until(step);
        const char *id = json_string_value(json_object_get(step, "step"));
        if (id == NULL || start_ns < 0 || end_ns < 0)
            continue;
        struct text name = {0};
        text_append_printable(&name, id);
        json_array_append_new(timeline,
                              json_pack("[sIIOO]", text_string(&name),
                                        (json_int_t)((start_ns - origin_ns) / MILLISECOND),
                                        (json_int_t)((end_ns - start_ns) / MILLISECOND),
                                        or_null(step, "cpu_efficiency"),
                                        or_null(step, "memory_needed_peak_bytes")));
        text_free(&name);
    }
    json_decref(steps);
    return timeline;
}

static json_t *gather_charts(const json_t *facts, size_t bytes_taken, json_t *problems)
{
    int64_t origin_ns = ledger_record_time(facts, "start");
    const json_t *steps = json_object_get(facts, "steps");
    const json_t *gpus = json_object_get(facts, "gpus");
    double gpu_memory = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++)
        gpu_memory = fmax(gpu_memory, number_of(json_array_get(gpus, i), "gpu_memory_total_bytes"));
    json_t *data = alloc_checked(
        json_pack("{ss sI so sI sf sb}", "page", "report", "origin_ms",
                  (json_int_t)(origin_ns / MILLISECOND), "steps", timeline_of(steps, origin_ns),
                  "step_count", (json_int_t)json_array_size(steps), "gpu_memory", gpu_memory,
                  "has_gpus", json_array_size(gpus) > 0 || number_of(facts, "gpus_allocated") > 0));
    json_object_set(data, "energy_estimate", json_object_get(facts, "energy_estimate"));

    struct text so_far = {0};
    html_json(&so_far, data);
    bytes_taken += so_far.length;
    text_free(&so_far);
    size_t bytes = bytes_taken < CONTENT_BYTES - MIN_CHART_BYTES ? CONTENT_BYTES - bytes_taken
                                                                 : MIN_CHART_BYTES;
    json_object_set_new(data, "runs",
                        charts_read(json_object_get(facts, "hosts"), origin_ns, bytes, problems));
    return data;
}

#define SPREAD_CARD(title, form)                                                                   \
    {                                                                                              \
        title, {"{median:" form "}"},                                                              \
        {                                                                                          \
            "is the median of {count:count}", "least: {min:" form "}", "most: {max:" form "}"      \
        }                                                                                          \
    }

/* Each card is filled from its own figure's spread. */
static void write_spread(struct text *body, const json_t *spreads)
{
    static const struct {
        const char *name;
        struct card card;
    } figures[] = {{"elapsed_s", SPREAD_CARD("Elapsed", "seconds")},
                   {"wait_s", SPREAD_CARD("In the queue", "seconds")},
                   {"cpu_efficiency", SPREAD_CARD("CPU use", "percent")},
                   {"memory_needed_peak_bytes", SPREAD_CARD("Memory needed", "bytes")},
                   {"gpu_utilization", SPREAD_CARD("GPU use", "percent")}};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (json_object_get(spreads, figures[i].name) != NULL)
            html_card(body, json_object_get(spreads, figures[i].name), &figures[i].card);
    }
}

static void write_programs(struct text *body, const json_t *programs)
{
    if (programs == NULL)
        return;
    text_append(body, "<div class=card><h3>Programs, by CPU time</h3>");
    for (size_t i = 0; i < json_array_size(programs); i++)
        HTML_FILL_FIRST(body, json_array_get(programs, i),
                        "{estimate:=true}<p><bdi class=program>{name}</bdi> ≈\u00a0{cpu_ns:ns}",
                        "<p><bdi class=program>{name}</bdi> {cpu_ns:ns}");
    text_append(body, "<p>from samples of its processes</div>\n");
}

bool page_write_report(const json_t *facts, FILE *stream)
{
    struct text tables = {0};
    for (size_t i = 0; i < COUNT_OF(listings); i++)
        write_listing(&tables, facts, &listings[i]);
    json_t *problems = alloc_checked(json_array());
    json_array_extend(problems, json_object_get(facts, "problems"));
    json_t *data = gather_charts(facts, tables.length, problems);

    struct text title = {0};
    struct text body = {0};
    HTML_FILL_FIRST(&title, facts, "Job {job}: {name}", "Job {job}");
    write_heading(&body, facts);
    write_advice(&body, facts, problems);
    write_details(&body, facts);
    text_append(&body, CARDS_OPEN);
    if (json_array_size(json_object_get(facts, "hosts")) > 0)
        html_cards(&body, facts, cards, COUNT_OF(cards));
    write_spread(&body, json_object_get(facts, "spread"));
    write_programs(&body, json_object_get(facts, "programs"));
    text_append(&body, CARDS_CLOSE);
    html_extra_figures(&body, facts);
    text_append(&body, "<div id=charts><noscript>The charts need JavaScript.</noscript></div>\n");
    text_append(&body, text_string(&tables));

    bool written = frame_write(&title, &body, data, stream);
    json_decref(data);
    json_decref(problems);
    text_free(&tables);
    text_free(&title);
    text_free(&body);
    return written;
}
