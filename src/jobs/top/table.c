#include "jobs/top/table.h"

#include "jobs/output/display.h"
#include "jobs/output/terminal.h"

#include <sys/param.h>

/* Text is sure of this much; more, only from the room that all other columns leave. */
enum { SHORT_TEXT_WIDTH = 8, ID_COLUMN = 0 };

static void write_cell(struct text *cell, size_t column, const struct row *row)
{
    text_truncate(cell, 0);
    bool is_step = row->step != NULL;
    if (is_step && column == ID_COLUMN)
        text_append(cell, " ");
    if (!is_step || !columns[column].of_job_only)
        columns[column].write(cell, row);
}

static size_t full_width(size_t column, struct selection selection)
{
    struct text cell = {0};
    size_t width = strlen(columns[column].title);
    bool shown = !columns[column].optional;
    for (size_t i = 0; i < selection.count; i++) {
        write_cell(&cell, column, selection.rows[i]);
        const char *string = text_string(&cell);
        width = MAX(width, display_width(string));
        shown |= string[0] != '\0' && strcmp(string, "-") != 0 && strcmp(string, "0") != 0;
    }
    text_free(&cell);
    /* Room for a rate, so that the table does not shift when the first ones arrive. */
    if (!columns[column].is_text)
        width = MAX(width, MIN(columns[column].plain_width, 4));
    return shown ? width : 0;
}

static size_t total_width(const struct table *table)
{
    size_t total = 0;
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        if (table->widths[column] > 0)
            total += (total > 0 ? table->gap : 0) + table->widths[column];
    }
    return total;
}

static void drop_columns(struct table *table)
{
    while (total_width(table) > table->screen_width) {
        size_t victim = ID_COLUMN;
        for (size_t column = 0; column < COLUMN_COUNT; column++) {
            if (table->widths[column] > 0 &&
                columns[column].expendability > columns[victim].expendability)
                victim = column;
        }
        table->widths[victim] = victim == ID_COLUMN ? table->screen_width : 0;
    }
}

/* In turns, so that one long text does not take the room of the others. */
static void widen_columns(struct table *table, const size_t *full_widths)
{
    size_t spare = table->screen_width - total_width(table);
    for (size_t before = SIZE_MAX; spare != before;) {
        before = spare;
        for (size_t column = 0; column < COLUMN_COUNT && spare > 0; column++) {
            if (table->widths[column] > 0 && table->widths[column] < full_widths[column]) {
                table->widths[column]++;
                spare--;
            }
        }
    }
}

void table_fit(struct table *table, struct selection selection, unsigned features,
               size_t screen_width)
{
    const char *no_colour = getenv("NO_COLOR");
    *table = (struct table){.gap = 1,
                            .screen_width = screen_width,
                            .colour = no_colour == NULL || no_colour[0] == '\0'};
    size_t full_widths[COLUMN_COUNT];
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        size_t width = full_widths[column] =
            column_applies(&columns[column], features) ? full_width(column, selection) : 0;
        if (columns[column].is_text && !columns[column].is_key)
            width = MIN(width, MAX(SHORT_TEXT_WIDTH, strlen(columns[column].title)));
        table->widths[column] = width;
    }
    drop_columns(table);
    widen_columns(table, full_widths);
    table->gap = 2;
    if (total_width(table) > screen_width)
        table->gap = 1;
}

static void place(const struct table *table, size_t column, const char *cell, struct text *frame)
{
    struct text cut = {0};
    display_cut(&cut, cell, table->widths[column]);
    display_spaces(frame, column != ID_COLUMN ? table->gap : 0);
    column_align(frame, &columns[column], text_string(&cut), table->widths[column]);
    text_free(&cut);
}

void table_write_titles(const struct table *table, struct text *frame)
{
    text_append(frame, STYLE_REVERSE);
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        if (table->widths[column] > 0)
            place(table, column, columns[column].title, frame);
    }
    display_spaces(frame, table->screen_width - total_width(table));
    text_append(frame, STYLE_PLAIN "\n");
}

static const char *cell_style(const struct table *table, size_t column, const struct row *row)
{
    if (columns[column].is_alarming != NULL && columns[column].is_alarming(row))
        return table->colour ? STYLE_ALARM : STYLE_BOLD;
    return row_is_in_state(row, "ended") || row_is_in_state(row, "stale") ? STYLE_DIM : "";
}

void table_write_row(const struct table *table, const struct row *row, struct text *frame)
{
    struct text cell = {0};
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        if (table->widths[column] == 0)
            continue;
        const char *style = cell_style(table, column, row);
        write_cell(&cell, column, row);
        text_append(frame, style);
        place(table, column, text_string(&cell), frame);
        text_append(frame, style[0] != '\0' ? STYLE_PLAIN : "");
    }
    text_append(frame, "\n");
    text_free(&cell);
}
