#include "jobs/output/table.h"
#include "support.h"

static const struct record {
    const char *text;
    double real;
    int64_t integer;
    const char *csv;
    const char *json;
} records[] = {
    {"plain", 0, 0, "plain,0.0,0,1970-01-01T00:00:00.000Z",
     "{\"text\":\"plain\",\"real\":0.0,\"integer\":0,\"time\":\"1970-01-01T00:00:00.000Z\"}"},
    {"two words", 1.5, 1700000000123456789,
     "\"two words\",1.5,1700000000123456789,2023-11-14T22:13:20.123Z",
     "{\"text\":\"two words\",\"real\":1.5,\"integer\":1700000000123456789,"
     "\"time\":\"2023-11-14T22:13:20.123Z\"}"},
    {"a,b", 0.0004, -1, "\"a,b\",0.0,,", "{\"text\":\"a,b\",\"real\":0.0}"},
    {"say \"x\"", 0.9996, -1, "\"say \"\"x\"\"\",1.0,,",
     "{\"text\":\"say \\\"x\\\"\",\"real\":1.0}"},
    {"=1+1", 12.34, -1, "'=1+1,12.34,,", "{\"text\":\"=1+1\",\"real\":12.34}"},
    {" -x", 1e9 + 0.001, -1, "\"' -x\",1000000000.001,,",
     "{\"text\":\" -x\",\"real\":1000000000.001}"},
    {"a;@b", 1e15, -1, "\"a;'@b\",1000000000000000.0,,",
     "{\"text\":\"a;@b\",\"real\":1000000000000000.0}"},
    {"a\\b\n\xff", -1, -1, "a\\b%0A%FF,,,", "{\"text\":\"a\\\\b%0A%FF\"}"},
    {"計算", NAN, -1, "計算,,,", "{\"text\":\"計算\"}"},
    {"", NAN, -1, ",,,", "{\"text\":\"\"}"},
    {NULL, INFINITY, -1, ",,,", "{}"},
};

static void fill_text(struct cell *cell, const void *row)
{
    cell_set_text(cell, ((const struct record *)row)->text);
}

static void fill_real(struct cell *cell, const void *row)
{
    cell_set_real(cell, ((const struct record *)row)->real);
}

static void fill_integer(struct cell *cell, const void *row)
{
    cell_set_integer(cell, ((const struct record *)row)->integer);
}

static void assert_row(struct table *table, const struct record *row, const char *expected)
{
    struct text line = {0};
    table_append_row(table, row, &line);
    assert_text(&line, expected);
}

START_TEST(records_are_safe_and_exact)
{
    static const struct column columns[] = {{"text", UNIT_TEXT, fill_text},
                                            {"real", UNIT_REAL, fill_real},
                                            {"integer", UNIT_COUNT, fill_integer},
                                            {"time", UNIT_TIME, fill_integer}};
    struct table table = {FORMAT_CSV, .decimals = 3};
    table_add_all(&table, columns, COUNT_OF(columns));
    assert_row(&table, NULL, "text,real,integer,time");
    assert_row(&table, &records[_i], records[_i].csv);
    table.format = FORMAT_JSON;
    assert_row(&table, &records[_i], records[_i].json);

    json_t *object = table_row_object(&table, &records[_i]);
    json_t *expected = json_loads(records[_i].json, 0, NULL);
    ck_assert(json_equal(object, expected));
    json_decref(object);
    json_decref(expected);
    table_free(&table);
}
END_TEST

static const struct {
    size_t width;
    const char *lines[3];
} screens[] = {
    {80,
     {"NAME              SHARE    SIZE", "a-very-long-name     50  1.5KiB",
      "b                     -      2B"}},
    {26,
     {"NAME          SHARE   SIZE", "a-very-long-+    50 1.5KiB", "b                 -     2B"}},
    {16, {"NAME        SIZE", "a-very-l+ 1.5KiB", "b             2B"}},
    {5, {"NAME", "a-ve+", "b"}},
};

START_TEST(text_fits_the_screen)
{
    const struct record rows[] = {{"a-very-long-name", 0.5, 1536}, {"b", NAN, 2}};
    struct table table = {FORMAT_TEXT};
    table_add(&table, (struct column){"NAME", UNIT_TEXT, fill_text});
    table_add(&table, (struct column){"SHARE", UNIT_SHARE, fill_real, .drop_order = 2});
    table_add(&table, (struct column){"SIZE", UNIT_BYTES, fill_integer, .drop_order = 1});
    table_measure(&table, (const void *[]){rows, rows + 1}, 2, SIZE_MAX);
    table_fit(&table, screens[_i].width);
    assert_row(&table, NULL, screens[_i].lines[0]);
    assert_row(&table, &rows[0], screens[_i].lines[1]);
    assert_row(&table, &rows[1], screens[_i].lines[2]);
    table_free(&table);
}
END_TEST

static const struct {
    enum unit unit;
    double value;
    const char *prose;
    const char *in_table;
} quantities[] = {
    {UNIT_BYTES, 2, "2 B", "2B"},
    {UNIT_BYTES, 1023, "1,023 B", "1023B"},
    {UNIT_BYTES, 1.5 * GIB, "1.5 GiB", "1.5GiB"},
    {UNIT_BYTES, GIB - 1.0, "1 GiB", "1GiB"},
    {UNIT_BYTES, -1, "-", "-"},
    {UNIT_MICROJOULES, 1, "0 J", "0J"},
    {UNIT_MICROJOULES, 1.5e6, "1.5 J", "1.5J"},
    {UNIT_MICROJOULES, 3.6e9, "1 Wh", "1Wh"},
    {UNIT_MICROJOULES, 1234 * 3.6e12, "1,234 kWh", "1234kWh"},
    {UNIT_WATTS, 1500, "1.5 kW", "1.5kW"},
    {UNIT_SECONDS, 0.2, "200 ms", "200ms"},
    {UNIT_SECONDS, 307, "5 min 7 s", "5min7s"},
    {UNIT_SECONDS, 3599.6, "1 h", "1h"},
    {UNIT_SECONDS, NAN, "-", "-"},
    {UNIT_NS, 5400e9, "1.5 h", "1.5h"},
};

START_TEST(every_quantity_has_a_unit)
{
    struct text text = {0};
    units_append(&text, quantities[_i].unit, quantities[_i].value, SPACING_PROSE);
    assert_text(&text, quantities[_i].prose);
    units_append(&text, quantities[_i].unit, quantities[_i].value, SPACING_TABLE);
    assert_text(&text, quantities[_i].in_table);
}
END_TEST

SUITE(table)
{
    ADD_TABLE(tests, records_are_safe_and_exact, records);
    ADD_TABLE(tests, text_fits_the_screen, screens);
    ADD_TABLE(tests, every_quantity_has_a_unit, quantities);
}
