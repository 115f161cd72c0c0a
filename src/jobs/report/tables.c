#include "jobs/report/tables.h"

#include "common/alloc.h"
#include "jobs/model/json.h"
#include "jobs/model/outcome.h"
#include "jobs/output/display.h"
#include "jobs/output/table.h"
#include "jobs/report/lines.h"

#include <sys/param.h>

/* Besides its rows a table has a blank line and a heading. */
enum { FRAME_LINES = 2, MIN_ROWS = 2, MAX_ROWS = 10 };

/* Rows are chosen by each of these in turn, and then by the last again and again. */
struct pick {
    const char *field;
    double sign; /* 1 for the highest, -1 for the lowest */
};

static const struct pick node_picks[] = {{"oom_kills", 1},       {"cpu_efficiency", -1},
                                         {"cpu_efficiency", 1},  {"memory_efficiency", 1},
                                         {"cpu_efficiency", -1}, {0}};
static const struct pick step_picks[] = {{"oom_kills", 1},
                                         {"exit_code", 1},
                                         {"exit_signal", 1},
                                         {"cpu_ns", 1},
                                         {"memory_needed_peak_bytes", 1},
                                         {"cpu_ns", 1},
                                         {0}};

struct listing {
    const char *heading;
    const char *name_field;
    const struct pick *picks;
    const json_t *rows;
    const json_t *facts;
};

struct listed_row {
    const struct listing *listing;
    const json_t *object;
    size_t name_width;
};

static void fill_name(struct cell *cell, const void *context)
{
    const struct listed_row *row = context;
    struct text marks = {0};
    if (member_integer(row->listing->facts, "attempts") > 1)
        text_append_format(&marks, " #%lld", (long long)member_integer(row->object, "attempt"));
    if (member_is_false(row->object, "complete"))
        text_append(&marks, "?");
    else if (object_is_running(row->object))
        text_append(&marks, "*");
    const char *id_field = row->listing->name_field;
    lines_append_field(&cell->buffer, row->object, id_field,
                       row->name_width > marks.length ? row->name_width - marks.length : 1);
    text_append(&cell->buffer, text_string(&marks));
    size_t used = display_width(text_string(&cell->buffer)) + 1;
    if (strcmp(id_field, "step") == 0 && member_text(row->object, "name") != NULL &&
        !member_is(row->object, "name", member_text(row->object, "step")) &&
        used + 1 < row->name_width) {
        text_append(&cell->buffer, " ");
        lines_append_field(&cell->buffer, row->object, "name", row->name_width - used);
    }
    cell_set_composed(cell);
    text_free(&marks);
}

static void fill_outcome(struct cell *cell, const void *row)
{
    const json_t *object = ((const struct listed_row *)row)->object;
    long long code = member_integer(object, "exit_code");
    long long signal = member_integer(object, "exit_signal");
    if (member_is(object, "outcome", "out_of_memory"))
        text_append(&cell->buffer, "OOM");
    else if (member_is(object, "outcome", "failed") && (code > 0 || signal > 0))
        text_append_format(&cell->buffer, signal > 0 ? "signal %lld" : "exit %lld",
                           signal > 0 ? signal : code);
    else
        text_append(&cell->buffer, outcome_of_object(object)->name);
    cell_set_composed(cell);
}

static const struct column outcome_column = {"OUTCOME", UNIT_TEXT, fill_outcome, .width = 9};

bool any_has_outcome(const json_t *objects)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        if (member_text(json_array_get(objects, i), "outcome") != NULL)
            return true;
    }
    return false;
}

static void fill_from(struct cell *cell, const void *row, const char *member)
{
    cell_set_real(cell, member_number(((const struct listed_row *)row)->object, member));
}

static void fill_field(struct cell *cell, const void *row)
{
    const json_t *object = ((const struct listed_row *)row)->object;
    fill_from(cell, row, fields[cell->of].name);
    /* An incomplete row has its mark already. */
    if (member_is_lower_bound(object, fields[cell->of].name) &&
        !member_is_false(object, "complete"))
        cell->mark = '>';
}

static void fill_elapsed(struct cell *cell, const void *row)
{
    fill_from(cell, row, "elapsed_s");
}

static void fill_ratio(struct cell *cell, const void *row)
{
    fill_from(cell, row, cell->of == RATIO_CPU ? "cpu_efficiency" : "gpu_utilization");
}

/* The last is left out if no row has it. */
static const struct column columns[] = {
    {"ELAPSED", UNIT_SECONDS, fill_elapsed, .width = 11},
    {FIELD_COLUMN(FIELD_CPUS_ALLOCATED), .width = 6},
    {"CPU%", UNIT_SHARE, fill_ratio, RATIO_CPU, 5},
    {FIELD_COLUMN(FIELD_MEMORY_NEEDED_PEAK), .width = 7},
    {FIELD_COLUMN(FIELD_MEMORY_PEAK), .width = 7},
    {FIELD_COLUMN(FIELD_MEMORY_LIMIT), .width = 7},
    {FIELD_COLUMN(FIELD_OOM_KILLS), .width = 3},
    {"GPU%", UNIT_SHARE, fill_ratio, RATIO_GPU, 4},
};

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
static bool *choose_rows(const struct listing *listing, size_t wanted)
{
    bool *chosen = alloc_zeroed(json_array_size(listing->rows), sizeof *chosen);
    for (const struct pick *pick = listing->picks; wanted > 0;) {
        size_t found = find_pick(listing->rows, chosen, pick);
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
        lines_append_bytes(&line, member_integer(neediest, "memory_needed_peak_bytes"));
    }
    lines_add(screen, &line);
}

static void write_listing(const struct listing *listing, size_t room, struct text *screen)
{
    size_t column_count =
        COUNT_OF(columns) - (array_count_with(listing->rows, "gpu_utilization") > 0 ? 0 : 1);
    struct listed_row row = {listing, .name_width = REPORT_COLUMNS};
    for (size_t i = 0; i < column_count; i++)
        row.name_width -= 1 + columns[i].width;
    bool has_outcomes = any_has_outcome(listing->rows);
    row.name_width -= has_outcomes ? 1 + outcome_column.width : 0;
    struct table table = {FORMAT_TEXT, fill_field};
    table_add(&table,
              (struct column){listing->heading, UNIT_TEXT, fill_name, .width = row.name_width});
    table_add_all(&table, &outcome_column, has_outcomes);
    table_add_all(&table, columns, column_count);
    struct text line = {0};
    text_append(screen, "\n");
    table_append_row(&table, NULL, &line);
    lines_add(screen, &line);

    size_t count = json_array_size(listing->rows);
    bool *chosen = choose_rows(listing, count > room ? room - 1 : count);
    json_t *rest = array_new();
    for (size_t i = 0; i < count; i++) {
        row.object = json_array_get(listing->rows, i);
        if (chosen[i]) {
            table_append_row(&table, &row, &line);
            lines_add(screen, &line);
        } else {
            json_array_append(rest, json_array_get(listing->rows, i));
        }
    }
    if (json_array_size(rest) > 0)
        write_rest(rest, screen);
    json_decref(rest);
    free(chosen);
    table_free(&table);
}

/* A table that has no room for a row and the line about the rest is left out. */
static size_t write_within(const struct listing *listing, size_t lines, struct text *screen)
{
    size_t count = json_array_size(listing->rows);
    if (count == 0 || lines < FRAME_LINES + MIN(count, MIN_ROWS))
        return 0;
    size_t room = MIN(MIN(count, MAX_ROWS), lines - FRAME_LINES);
    write_listing(listing, room, screen);
    return FRAME_LINES + room;
}

void tables_write(const json_t *facts, size_t lines, struct text *screen)
{
    const struct listing nodes = {"NODE", "host", node_picks, json_object_get(facts, "hosts"),
                                  facts};
    const struct listing steps = {"STEP", "step", step_picks, json_object_get(facts, "steps"),
                                  facts};
    size_t step_count = json_array_size(steps.rows);
    size_t for_steps = step_count > 0 ? MIN(FRAME_LINES + step_count, lines / 2) : 0;
    if (for_steps < FRAME_LINES + MIN(step_count, MIN_ROWS))
        for_steps = 0;
    if (json_array_size(nodes.rows) > 1)
        lines -= write_within(&nodes, lines - for_steps, screen);
    write_within(&steps, lines, screen);
}

void tables_write_members(const json_t *facts, size_t lines, struct text *screen)
{
    bool is_array = member_is(facts, "whole", "array");
    const struct listing members = {is_array ? "WORST" : "COMPONENT", "id", step_picks,
                                    json_object_get(facts, is_array ? "worst" : "members"), facts};
    write_within(&members, lines, screen);
}
