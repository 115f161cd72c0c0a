#include "jobs/report/tables.h"

#include "common/alloc.h"
#include "jobs/report/fields.h"
#include "jobs/report/lines.h"

#include <math.h>

/* Besides its rows a table has a blank line and a heading. */
enum { FRAME_LINES = 2, MIN_ROWS = 2, MAX_ROWS = 10 };

enum style { COUNT, DURATION, PERCENT, BYTES };

static const struct column {
    const char *heading;
    const char *field;
    enum style style;
    size_t width;
} columns[] = {
    {"ELAPSED", "elapsed_s", DURATION, 12},
    {"CPUS", "cpus_allocated", COUNT, 7},
    {"CPU%", "cpu_efficiency", PERCENT, 6},
    {"NEEDED", "memory_needed_peak_bytes", BYTES, 8},
    {"CHARGED", "memory_peak_bytes", BYTES, 8},
    {"LIMIT", "memory_limit_bytes", BYTES, 7},
    {"OOM", "oom_kills", COUNT, 4},
    {"GPU%", "gpu_utilization", PERCENT, 5},
};

/* Rows are chosen by each of these in turn, and then by the last again and again. */
struct pick {
    const char *field;
    double sign; /* 1 for the highest, -1 for the lowest */
};

static const struct pick node_picks[] = {{"oom_kills", 1},       {"cpu_efficiency", -1},
                                         {"cpu_efficiency", 1},  {"memory_efficiency", 1},
                                         {"cpu_efficiency", -1}, {0}};
static const struct pick step_picks[] = {
    {"oom_kills", 1}, {"cpu_ns", 1}, {"memory_needed_peak_bytes", 1}, {"cpu_ns", 1}, {0}};

struct table {
    const char *heading;
    const char *name_field;
    const struct pick *picks;
    const json_t *rows;
    const json_t *facts;
};

static size_t column_count(const struct table *table)
{
    return COUNT_OF(columns) - (array_count_with(table->rows, "gpu_utilization") > 0 ? 0 : 1);
}

static void append_name(const struct table *table, const json_t *row, size_t width,
                        struct text *line)
{
    struct text marks = {0};
    if (member_integer(table->facts, "attempts") > 1)
        text_append_format(&marks, " #%lld", (long long)member_integer(row, "attempt"));
    if (member_is_false(row, "complete"))
        text_append(&marks, "?");
    else if (facts_is_running(row))
        text_append(&marks, "*");
    lines_append_field(line, row, table->name_field,
                       width > marks.length ? width - marks.length : 1);
    text_append(line, text_string(&marks));
    text_free(&marks);
}

static void append_cell(struct text *line, const char *shown, size_t width)
{
    text_append_format(line, " %*s", (int)width - 1, shown);
}

static void append_figure(struct text *line, const json_t *row, const struct column *column)
{
    struct text shown = {0};
    if (column->style == DURATION)
        lines_append_duration(&shown, row, column->field);
    else if (column->style == PERCENT)
        display_real(&shown, 100 * member_number(row, column->field), 0);
    else if (column->style == BYTES)
        display_bytes(&shown, member_integer(row, column->field));
    else
        display_integer(&shown, member_integer(row, column->field));
    append_cell(line, shown.data, column->width);
    text_free(&shown);
}

static size_t find_pick(const json_t *rows, const bool *chosen, const struct pick *pick)
{
    size_t found = SIZE_MAX;
    double best = pick->sign > 0 ? 0 : -INFINITY;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        double value = pick->sign * member_number(json_array_get(rows, i), pick->field);
        if (!chosen[i] && value > best) {
            best = value;
            found = i;
        }
    }
    return found;
}

/* The caller frees it. */
static bool *choose_rows(const struct table *table, size_t wanted)
{
    bool *chosen = alloc_zeroed(json_array_size(table->rows), sizeof *chosen);
    for (const struct pick *pick = table->picks; wanted > 0;) {
        size_t found = find_pick(table->rows, chosen, pick);
        if (found != SIZE_MAX) {
            chosen[found] = true;
            wanted--;
        }
        if (pick[1].field != NULL)
            pick++;
        else if (found == SIZE_MAX)
            break;
    }
    for (size_t i = 0; wanted > 0; i++) {
        wanted -= !chosen[i];
        chosen[i] = true;
    }
    return chosen;
}

static void write_rest(const json_t *rest, struct text *screen)
{
    struct text line = {0};
    double low = member_number(array_lowest(rest, "cpu_efficiency"), "cpu_efficiency");
    double high = member_number(array_highest(rest, "cpu_efficiency"), "cpu_efficiency");
    const json_t *neediest = array_highest(rest, "memory_needed_peak_bytes");
    text_append_format(&line, "and %zu more", json_array_size(rest));
    if (!isnan(low))
        text_append_format(&line, ", with CPUs at %.0f", 100 * low);
    if (rint(100 * high) > rint(100 * low))
        text_append_format(&line, " to %.0f", 100 * high);
    text_append(&line, isnan(low) ? "" : "%");
    if (neediest != NULL) {
        text_append(&line, ", needing up to ");
        display_bytes(&line, member_integer(neediest, "memory_needed_peak_bytes"));
    }
    lines_add(screen, &line);
}

static void write_table(const struct table *table, size_t room, struct text *screen)
{
    size_t count = json_array_size(table->rows);
    size_t shown_columns = column_count(table);
    size_t name_width = REPORT_COLUMNS;
    struct text line = {0};
    struct text headings = {0};
    for (size_t i = 0; i < shown_columns; i++) {
        name_width -= columns[i].width;
        append_cell(&headings, columns[i].heading, columns[i].width);
    }
    text_append(screen, "\n");
    text_append_format(&line, "%-*s%s", (int)name_width, table->heading, headings.data);
    lines_add(screen, &line);
    text_free(&headings);

    bool *chosen = choose_rows(table, count > room ? room - 1 : count);
    json_t *rest = array_new();
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(table->rows, i);
        if (!chosen[i]) {
            json_array_append(rest, row);
            continue;
        }
        append_name(table, row, name_width, &line);
        size_t used = display_width(line.data);
        display_spaces(&line, used < name_width ? name_width - used : 0);
        for (size_t j = 0; j < shown_columns; j++)
            append_figure(&line, row, &columns[j]);
        lines_add(screen, &line);
    }
    if (json_array_size(rest) > 0)
        write_rest(rest, screen);
    json_decref(rest);
    free(chosen);
}

static size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* A table that has no room for a row and the line about the rest is left out. */
static size_t write_within(const struct table *table, size_t lines, struct text *screen)
{
    size_t count = json_array_size(table->rows);
    if (count == 0 || lines < FRAME_LINES + least(count, MIN_ROWS))
        return 0;
    size_t room = least(least(count, MAX_ROWS), lines - FRAME_LINES);
    write_table(table, room, screen);
    return FRAME_LINES + room;
}

void tables_write(const json_t *facts, size_t lines, struct text *screen)
{
    const struct table nodes = {"NODE", "host", node_picks, json_object_get(facts, "hosts"), facts};
    const struct table steps = {"STEP", "step", step_picks, json_object_get(facts, "steps"), facts};
    size_t step_count = json_array_size(steps.rows);
    size_t for_steps = step_count > 0 ? least(FRAME_LINES + step_count, lines / 2) : 0;
    if (for_steps < FRAME_LINES + least(step_count, MIN_ROWS))
        for_steps = 0;
    if (json_array_size(nodes.rows) > 1)
        lines -= write_within(&nodes, lines - for_steps, screen);
    write_within(&steps, lines, screen);
}
