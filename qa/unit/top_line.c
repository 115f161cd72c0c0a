#include "jobs/output/writer.h"
#include "jobs/top/line.h"
#include "jobs/top_metrics/values.h"
#include "support.h"

#include <math.h>

static const struct {
    const char *text;
    double real;
    int64_t integer;
} cells[] = {
    {"plain", 0, 0},          {"two words", 1.5, 1700000000123456789},
    {"a,b", 0.0004, 999999},  {"say \"x\"", 0.9996, INT64_MAX},
    {"=1+1", 12.34, 1000000}, {" -x", 1e9 + 0.001, 1},
    {"a;@b", 100, 2},         {"a\\b\n\xff", 0.01, 3},
    {"計算", 2, 4},           {"", NAN, -1},
    {NULL, INFINITY, -1},
};

static void check_against_record(size_t row, enum format format)
{
    struct line line = {.format = format};
    json_t *record = object_new();
    line_text(&line, "type", "job");
    object_set_text(record, "type", "job");
    line_text(&line, "text", cells[row].text);
    object_set_text(record, "text", cells[row].text);
    line_real(&line, "real", cells[row].real);
    object_set_real(record, "real", cells[row].real);
    line_integer(&line, "integer", cells[row].integer);
    object_set_integer(record, "integer", cells[row].integer);
    line_time(&line, "time", cells[row].integer);
    object_set_time(record, "time", cells[row].integer);
    text_append(&line.text, format == FORMAT_JSON ? "}\n" : "\n");

    char *expected = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&expected, &length);
    if (format == FORMAT_JSON)
        writer_json(record, stream);
    else
        writer_csv(record, (const char *[]){"type", "text", "real", "integer", "time", NULL},
                   stream);
    fclose(stream);
    ck_assert_str_eq(text_string(&line.text), expected);
    free(expected);
    json_decref(record);
    text_free(&line.text);
}

START_TEST(line_is_what_a_record_would_be)
{
    check_against_record((size_t)_i, FORMAT_JSON);
    check_against_record((size_t)_i, FORMAT_CSV);
}
END_TEST

enum outcome { REFUSED, PASSED_OVER, COVERED };

static const struct {
    const char *list;
    const char *metric;
    const char *instance;
    enum outcome outcome;
} wishes[] = {
    {"disk.dev", "disk.dev.read", "sda", COVERED},
    {"disk.de", "disk.dev.read", "sda", PASSED_OVER},
    {"a, b c,", "c", NULL, COVERED},
    {"a[sda, sdb ],b", "a", "sdb", COVERED},
    {"a[sda]", "a", "sda1", PASSED_OVER},
    {"a[sda]", "a", NULL, PASSED_OVER},
    {"a[1]", "a", "1 minute", COVERED},
    {"a[1]", "a", "15 minute", PASSED_OVER},
    {"a['x,]y']", "a", "x,]y", COVERED},
    {"a[4711.0::cpu3]", "a", "4711.0::cpu3", COVERED},
    {""},
    {"a["},
    {"a[]"},
    {"a[\"x]"},
    {"a[x]y"},
    {"[x]"},
    {"node1:a"},
};

START_TEST(metrics_and_instances)
{
    struct requests requests = {0};
    enum outcome outcome = requests_add(&requests, wishes[_i].list) != NULL ? REFUSED : PASSED_OVER;
    for (size_t i = 0; outcome == PASSED_OVER && i < requests.count; i++) {
        if (request_covers(&requests.items[i], wishes[_i].metric, wishes[_i].instance))
            outcome = COVERED;
    }
    ck_assert_int_eq(outcome, wishes[_i].outcome);
    requests_free(&requests);
}
END_TEST

SUITE(top_line)
{
    ADD_TABLE(tests, line_is_what_a_record_would_be, cells);
    ADD_TABLE(tests, metrics_and_instances, wishes);
}
