#include "jobs/output/table.h"

#include "common/alloc.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"
#include "jobs/output/terminal.h"

#include <sys/param.h>

void cell_set_text(struct cell *cell, const char *text)
{
    cell->kind = text != NULL ? CELL_TEXT : CELL_UNKNOWN;
    cell->text = text;
}

void cell_set_composed(struct cell *cell)
{
    text_append(&cell->buffer, "");
    cell_set_text(cell, cell->buffer.data);
}

void cell_set_integer(struct cell *cell, int64_t integer)
{
    cell->kind = integer >= 0 ? CELL_INTEGER : CELL_UNKNOWN;
    cell->integer = (amount)integer;
}

void cell_set_real(struct cell *cell, double real)
{
    cell->kind = isfinite(real) && real >= 0 ? CELL_REAL : CELL_UNKNOWN;
    cell->real = fabs(real);
}

void cell_set_field(struct cell *cell, const struct run *run, enum field field)
{
    if (field_is_text(field))
        cell_set_text(cell, run_text(run, field));
    else
        cell_set_integer(cell, run_number(run, field));
}

void cell_set_sum(struct cell *cell, const struct sum *sum, enum field figure)
{
    cell->kind = sum_has(sum, figure) ? CELL_INTEGER : CELL_UNKNOWN;
    cell->integer = sum_amount(sum, figure);
}

void table_add(struct table *table, struct column column)
{
    if (column.fill == NULL)
        column.fill = table->fill_field;
    if (column.heading == NULL) {
        const struct field_info *field = &fields[column.of];
        column.heading = table->format == FORMAT_TEXT ? field->title : field->name;
        column.unit = field->unit;
    }
    table->columns = alloc_resized(table->columns, table->count + 1, sizeof column);
    table->columns[table->count++] = column;
}

void table_add_all(struct table *table, const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_add(table, columns[i]);
}

void table_add_extra_figures(struct table *table, struct column model)
{
    for (model.of = FIRST_FIGURE; model.of < END_OF_FIGURES; model.of++) {
        if (fields[model.of].column)
            table_add(table, model);
    }
}

void table_free(struct table *table)
{
    free(table->columns);
    text_free(&table->cell.buffer);
    text_free(&table->shown);
    text_free(&table->line);
}

const struct cell *cell_fill(struct cell *cell, const struct column *column, const void *row)
{
    cell->of = column->of;
    cell->kind = CELL_UNKNOWN;
    cell->mark = '\0';
    text_truncate(&cell->buffer, 0);
    column->fill(cell, row);
    return cell;
}

static void append_integer(struct text *text, amount number)
{
    if (number > UINT64_MAX) {
        append_integer(text, number / 10);
        number %= 10;
    }
    text_append_number(text, (uint64_t)number);
}

/* Text */

static double number_of(const struct cell *cell)
{
    return cell->kind == CELL_INTEGER ? (double)cell->integer : cell->real;
}

static void show_number(struct text *shown, enum unit unit, const struct cell *cell)
{
    double number = number_of(cell);
    if (unit == UNIT_SHARE)
        display_real(shown, 100 * number, 0);
    else if (unit == UNIT_REAL)
        display_real(shown, number, 2);
    else if (unit == UNIT_TIME)
        display_clock(shown, (int64_t)cell->integer);
    else if (unit == UNIT_SECONDS && number >= 10 && number < 1e9)
        display_duration(shown, (int64_t)(number * SECOND));
    else
        units_append(shown, unit, number, SPACING_TABLE);
}

/* A null row gives the heading. An empty text is shown as nothing only if it was composed. */
static const char *show_cell(struct table *table, const struct column *column, const void *row)
{
    if (row == NULL)
        return column->heading;
    const struct cell *cell = cell_fill(&table->cell, column, row);
    struct text *shown = &table->shown;
    text_truncate(shown, 0);
    if (cell->kind != CELL_UNKNOWN && cell->mark != '\0')
        text_append_bytes(shown, &cell->mark, 1);
    if (cell->kind == CELL_UNKNOWN)
        text_append(shown, "-");
    else if (cell->kind == CELL_INTEGER || cell->kind == CELL_REAL)
        show_number(shown, column->unit, cell);
    else if (cell->text != cell->buffer.data || cell->buffer.length > 0)
        display_text(shown, cell->text);
    return text_string(shown);
}

/* Of the cell that was last filled. */
static bool is_worth_showing(const struct cell *cell, const struct column *column)
{
    if (cell->kind == CELL_INTEGER || cell->kind == CELL_REAL)
        return column->show == SHOW_IF_KNOWN || number_of(cell) > 0;
    return cell->kind != CELL_UNKNOWN && cell->text[0] != '\0';
}

void table_measure(struct table *table, const void *const *rows, size_t count, size_t max_width)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct column column = table->columns[i];
        bool is_shown = column.show == SHOW_ALWAYS;
        column.width = MAX(column.width, display_width(column.heading));
        for (size_t row = 0; row < count; row++) {
            size_t width = display_width(show_cell(table, &column, rows[row]));
            column.width = width <= max_width ? MAX(column.width, width) : column.width;
            is_shown = is_shown || is_worth_showing(&table->cell, &column);
        }
        if (is_shown)
            table->columns[kept++] = column;
    }
    table->count = kept;
}

/* A text is sure of this much. It gets more only from the room that all other columns leave. */
static size_t min_width(const struct column *column)
{
    const size_t short_text = 8;
    if (column->unit != UNIT_TEXT || column->is_key)
        return column->width;
    return MIN(column->width, MAX(short_text, strlen(column->heading)));
}

static size_t min_table_width(const struct table *table)
{
    size_t total = table->count - 1;
    for (size_t i = 0; i < table->count; i++)
        total += min_width(&table->columns[i]);
    return total;
}

static void drop_columns(struct table *table, size_t width)
{
    while (table->count > 1 && min_table_width(table) > width) {
        struct column *end = table->columns + --table->count;
        struct column *dropped = table->columns + 1;
        for (struct column *column = dropped; column <= end; column++)
            dropped = column->drop_order >= dropped->drop_order ? column : dropped;
        memmove(dropped, dropped + 1, (size_t)(end - dropped) * sizeof *end);
    }
    if (table->count == 1)
        table->columns[0].width = MIN(table->columns[0].width, width);
}

void table_fit(struct table *table, size_t width)
{
    drop_columns(table, width);
    size_t spare = width - min_table_width(table);
    size_t *widths = alloc_zeroed(table->count, sizeof *widths);
    for (size_t i = 0; i < table->count; i++)
        widths[i] = min_width(&table->columns[i]);
    /* In turns, so that one long text does not take the room of the others. */
    for (size_t before = SIZE_MAX; spare != before;) {
        before = spare;
        for (size_t i = 0; i < table->count && spare > 0; i++) {
            spare -= widths[i] < table->columns[i].width;
            widths[i] += widths[i] < table->columns[i].width;
        }
    }
    for (size_t i = 0; i < table->count; i++)
        table->columns[i].width = widths[i];
    free(widths);
    table->has_wide_gaps = spare >= table->count - 1;
    table->fitted_width = width;
}

static void append_text_row(struct table *table, const void *row, struct text *line)
{
    size_t spaces = 0; /* are held back, so that no line ends with any */
    for (const struct column *column = table->columns; column < table->columns + table->count;
         column++) {
        const char *shown = show_cell(table, column, row);
        const char *style = row != NULL && column->style != NULL ? column->style(row) : "";
        struct text cut = {0};
        if (table->fitted_width > 0) {
            display_cut(&cut, shown, column->width);
            shown = text_string(&cut);
        }
        size_t padding = column->width - MIN(display_width(shown), column->width);
        spaces += column->unit == UNIT_TEXT ? 0 : padding;
        if (shown[0] != '\0') {
            display_spaces(line, spaces);
            text_append_format(line, "%s%s%s", style, shown, style[0] != '\0' ? STYLE_PLAIN : "");
            spaces = 0;
        }
        spaces += (column->unit == UNIT_TEXT ? padding : 0) + (table->has_wide_gaps ? 2 : 1);
        text_free(&cut);
    }
}

/* CSV and JSON */

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text != '\0' && strchr("=+-@", *text) != NULL;
}

/*
 * A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe
 * comes first. Where the list separator is ";", a cell can start after any of those too.
 */
static void append_csv_text(struct text *line, const char *printable)
{
    const char *quote = strpbrk(printable, ",;\" ") != NULL ? "\"" : "";
    text_append(line, quote);
    for (const char *at = printable; *at != '\0'; at++) {
        if ((at == printable || at[-1] == ';') && starts_formula(at))
            text_append(line, "'");
        text_append_bytes(line, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    }
    text_append(line, quote);
}

static bool is_plain_word(const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (*at <= ' ' || *at > '~' || *at == '"' || *at == '\\' || *at == ';' || *at == ',')
            return false;
    }
    return !starts_formula(text);
}

static void append_string(struct table *table, const char *text, struct text *line)
{
    size_t quotes = table->format == FORMAT_JSON;
    /* Nearly all are, and top writes millions. */
    if (is_plain_word(text)) {
        text_append_bytes(line, "\"", quotes);
        text_append(line, text);
        text_append_bytes(line, "\"", quotes);
    } else if (table->format == FORMAT_JSON) {
        text_append_json(line, text);
    } else {
        text_truncate(&table->shown, 0);
        text_append_printable(&table->shown, text);
        append_csv_text(line, text_string(&table->shown));
    }
}

static void set_digits(char *digits, int count, uint64_t number)
{
    for (; count > 0; number /= 10)
        digits[--count] = (char)('0' + number % 10);
}

/* Without the zeros at the end, but for one after the point. */
static void append_real(struct text *line, double real, int decimals)
{
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    if (real * (double)scale < 1e15) {
        uint64_t scaled = (uint64_t)llround(real * (double)scale);
        char fraction[20] = ".";
        set_digits(fraction + 1, decimals, scaled);
        text_append_number(line, scaled / scale);
        text_append(line, fraction);
    } else {
        text_append_format(line, "%.*f", decimals, real);
    }
    size_t length = line->length;
    while (line->data[length - 1] == '0' && line->data[length - 2] != '.')
        length--;
    text_truncate(line, length);
}

/* The first column has the time of the sample, and the others that of some job. */
static const char *format_time(struct table *table, const struct column *column, int64_t time_ns)
{
    size_t slot = column != table->columns;
    char *date = table->dates[slot].text;
    if (date[0] == '\0' || table->dates[slot].second != time_ns / SECOND)
        format_utc_time(date, time_ns);
    table->dates[slot].second = time_ns / SECOND;
    set_digits(strchr(date, '.') + 1, 3, (uint64_t)(time_ns % SECOND / MILLISECOND));
    return date;
}

static void append_value(struct table *table, const struct column *column, struct text *line)
{
    const struct cell *cell = &table->cell;
    if (cell->kind == CELL_TEXT)
        append_string(table, cell->text, line);
    else if (cell->kind == CELL_NUMERAL)
        text_append(line, cell->text);
    else if (cell->kind == CELL_REAL)
        append_real(line, cell->real, table->decimals);
    else if (column->unit == UNIT_TIME)
        append_string(table, format_time(table, column, (int64_t)cell->integer), line);
    else if (column->unit == UNIT_FLAG)
        text_append(line, cell->integer != 0 ? "true" : "false");
    else
        append_integer(line, cell->integer);
}

static void append_record(struct table *table, const void *row, struct text *line)
{
    bool is_json = table->format == FORMAT_JSON;
    size_t written = 0;
    text_append_bytes(line, "{", is_json);
    for (const struct column *column = table->columns; column < table->columns + table->count;
         column++) {
        bool is_known = row != NULL && cell_fill(&table->cell, column, row)->kind != CELL_UNKNOWN;
        if (is_json && !is_known)
            continue;
        text_append_bytes(line, ",", written++ > 0);
        if (is_json || row == NULL) {
            text_append_bytes(line, "\"", is_json);
            text_append(line, column->heading);
            text_append_bytes(line, "\":", is_json ? 2 : 0);
        }
        if (is_known)
            append_value(table, column, line);
    }
    text_append_bytes(line, "}", is_json);
}

void table_append_row(struct table *table, const void *row, struct text *line)
{
    (table->format == FORMAT_TEXT ? append_text_row : append_record)(table, row, line);
}

void table_print(struct table *table, const void *row, FILE *stream)
{
    if (row == NULL && table->format == FORMAT_JSON)
        return;
    text_truncate(&table->line, 0);
    table_append_row(table, row, &table->line);
    text_append_bytes(&table->line, "\n", 1);
    fwrite(table->line.data, 1, table->line.length, stream);
}

void table_begin_records(struct table *table, FILE *stream)
{
    table_print(table, NULL, stream);
    fputs(table->format == FORMAT_JSON ? "[" : "", stream);
}

void table_print_record(struct table *table, const void *row, FILE *stream)
{
    text_truncate(&table->line, 0);
    if (table->format == FORMAT_JSON)
        text_append(&table->line, table->has_records ? ",\n" : "\n");
    table_append_row(table, row, &table->line);
    text_append_bytes(&table->line, "\n", table->format != FORMAT_JSON);
    fwrite(table->line.data, 1, table->line.length, stream);
    table->has_records = true;
}

void table_end_records(const struct table *table, FILE *stream)
{
    if (table->format == FORMAT_JSON)
        fputs(table->has_records ? "\n]\n" : "]\n", stream);
}

json_t *table_row_object(struct table *table, const void *row)
{
    json_t *object = object_new();
    for (const struct column *column = table->columns; column < table->columns + table->count;
         column++) {
        const struct cell *cell = cell_fill(&table->cell, column, row);
        if (cell->kind == CELL_UNKNOWN)
            continue;
        text_truncate(&table->line, 0);
        append_value(table, column, &table->line);
        bool is_too_large = cell->kind == CELL_INTEGER && cell->integer > INT64_MAX;
        json_object_set_new(
            object, column->heading,
            json_loads(table->line.data,
                       JSON_DECODE_ANY | (is_too_large ? JSON_DECODE_INT_AS_REAL : 0), NULL));
    }
    return object;
}
