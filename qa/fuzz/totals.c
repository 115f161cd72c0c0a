/* Lines of a ledger, and all that usage and report make of them. */
#include "fuzz.h"

#include "jobs/ledger/layout.h"
#include "jobs/model/advice/advice.h"
#include "jobs/model/json.h"
#include "jobs/output/page/page.h"
#include "jobs/report/find.h"
#include "jobs/report/text.h"
#include "jobs/usage/columns.h"
#include "jobs/usage/page_facts.h"

#include <math.h>
#include <sys/param.h>

/* The seeds have this in every text that a user chooses. */
#define MARKUP "<u-1>"

/* Each day of a longer time would be looked at. */
#define LONGEST_SPAN_NS (70 * DAY)

struct output {
    FILE *stream;
    char *text;
    size_t length;
};

static FILE *begin_output(struct output *output)
{
    free(output->text);
    output->stream = alloc_checked(open_memstream(&output->text, &output->length));
    return output->stream;
}

static const char *end_output(struct output *output)
{
    REQUIRE(fclose(output->stream) == 0 && strlen(output->text) == output->length);
    return output->text;
}

static void check_json(const char *text)
{
    json_t *parsed = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(parsed != NULL);
    json_decref(parsed);
}

/* Files each line as a writer would. Returns the time that they cover. */
static struct period write_ledger(struct input input)
{
    struct period span = {INT64_MAX, 0};
    while (input.length > 0) {
        struct text line = input_line(&input);
        json_t *record = json_loads(line.data, 0, NULL);
        int64_t start_ns = ledger_record_time(record, "start");
        int64_t end_ns = ledger_record_time(record, "end");
        struct period wider = {MIN(span.since_ns, MIN(start_ns, end_ns)),
                               MAX(span.until_ns, MAX(start_ns, end_ns))};
        if (wider.since_ns >= 0 && wider.until_ns - wider.since_ns <= LONGEST_SPAN_NS) {
            const char *host = member_text(record, "host");
            char *path = ledger_file(NULL, ledger_day_of(end_ns), host != NULL ? host : "");
            text_append(&line, "\n");
            scratch_append(path, &line);
            free(path);
            span = wider;
        }
        json_decref(record);
        text_free(&line);
    }
    return span;
}

static void check_rows(const struct breakdown *rows, const struct sum *total)
{
    uint32_t started = 0;
    for (size_t i = 0; i < rows->count; i++) {
        started += rows->rows[i]->sum.jobs[FLAG_STARTED];
        REQUIRE(rows->rows[i]->sum.jobs[FLAG_ANY] <= total->jobs[FLAG_ANY]);
    }
    REQUIRE(started == total->jobs[FLAG_STARTED]);
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        amount parts = 0;
        for (size_t i = 0; i < rows->count; i++)
            parts += sum_amount(&rows->rows[i]->sum, figure);
        REQUIRE(fields[figure].over_time != TIME_COUNTER || parts == sum_amount(total, figure));
    }
}

static void check_usage(struct name_list ledgers, unsigned step, struct output *output)
{
    struct usage_query query = {.ledgers = ledgers,
                                .period = {0, INT64_MAX},
                                .by = {2, {KEY_ACCOUNT, step}},
                                .wants_rows = true,
                                .wants_overview = true};
    struct aggregate aggregate;
    REQUIRE(aggregate_run(&aggregate, &query));
    check_rows(&aggregate.rows, &aggregate.total);
    for (size_t i = 0; i < OVERVIEW_COUNT; i++)
        check_rows(&aggregate.overviews[i], &aggregate.total);
    breakdown_sort(&aggregate.rows, NULL);

    usage_print(&aggregate, FORMAT_TEXT, begin_output(output));
    REQUIRE(is_printable(end_output(output)));
    usage_print(&aggregate, FORMAT_CSV, begin_output(output));
    REQUIRE(is_printable(end_output(output)));
    usage_print(&aggregate, FORMAT_JSON, begin_output(output));
    check_json(end_output(output));
    json_t *facts = page_facts_gather(&aggregate);
    REQUIRE(page_write_usage(facts, begin_output(output)));
    REQUIRE(strstr(end_output(output), MARKUP) == NULL);
    json_decref(facts);
    aggregate_free(&aggregate);
}

static void check_facts(const json_t *facts, struct output *output)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    double parts = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++)
        parts += fmax(member_number(json_array_get(hosts, i), "cpu_ns"), 0);
    double whole = member_number(facts, "cpu_ns");
    REQUIRE(isnan(whole) || fabs(whole - parts) <= 1 + parts * 1e-9);

    struct text screen = {0};
    report_text_write(facts, 23, &screen);
    REQUIRE(is_printable(screen.data));
    text_free(&screen);
    object_print(facts, begin_output(output));
    check_json(end_output(output));
    REQUIRE(page_write_report(facts, begin_output(output)));
    REQUIRE(strstr(end_output(output), MARKUP) == NULL);
}

static void check_report(struct name_list ledgers, struct output *output)
{
    struct job_query query = {"7", {0, INT64_MAX}, .ledgers = ledgers, .hosts = &(struct hosts){0}};
    struct found_job found = {array_new()};
    /* No details are read: a made-up archive's path could lead out of the scratch folder. */
    if (find_job(&query, &found)) {
        struct summary summary = summary_of(&found.job, false);
        json_t *facts = summary_to_json(&summary, found.problems);
        advice_give(&summary, facts);
        check_facts(facts, output);
        json_decref(facts);
    }
    found_job_free(&found);
}

TARGET(totals)
{
    char *root = alloc_string(scratch_folder());
    struct output output = {0};
    if (write_ledger(input).since_ns != INT64_MAX) {
        check_usage((struct name_list){&root, 1},
                    KEY_DAY + (unsigned)(input.length % (KEY_COUNT - KEY_DAY)), &output);
        check_report((struct name_list){&root, 1}, &output);
    }
    free(output.text);
    free(root);
}
