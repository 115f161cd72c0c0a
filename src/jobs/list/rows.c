#include "jobs/list/rows.h"

#include "common/index.h"
#include "jobs/output/terminal.h"

#include <sys/param.h>

/* A row is an array of these, followed by its texts. */
struct kept_cell {
    union {
        const char *text;
        int64_t integer;
        double real;
    };
    uint8_t kind;
    char mark;
};

/* After the columns that are shown. */
enum { SORT_KEY, START_KEY, ID_KEY, KEY_COUNT };

static bool has_text(unsigned kind)
{
    return kind == CELL_TEXT || kind == CELL_NUMERAL;
}

static void fill_kept(struct cell *cell, const void *row)
{
    const struct kept_cell *kept = (const struct kept_cell *)row + cell->of;
    cell->mark = kept->mark;
    if (has_text(kept->kind))
        cell->text = kept->text;
    else if (kept->kind == CELL_INTEGER)
        cell_set_integer(cell, kept->integer);
    else if (kept->kind == CELL_REAL)
        cell_set_real(cell, kept->real);
    cell->kind = kept->kind;
}

/* A table's own way with a time is the time of day alone. */
static void fill_date(struct cell *cell, const void *row)
{
    const struct kept_cell *kept = (const struct kept_cell *)row + cell->of;
    struct tm parts;
    char date[32];
    if (kept->kind == CELL_INTEGER &&
        localtime_r(&(time_t){kept->integer / SECOND}, &parts) != NULL &&
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M", &parts) > 0) {
        text_append(&cell->buffer, date);
        cell_set_composed(cell);
    }
}

static bool is_asked_about(const struct list_layout *layout, size_t position)
{
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        if (layout->min_wasted.is_set[waste] && position == list_column_find(wastes[waste].name))
            return true;
    }
    return layout->order == ORDER_BY_COLUMN && position == layout->sort_column;
}

static bool is_shown_by_default(const struct list_layout *layout, size_t position)
{
    if (layout->format != FORMAT_TEXT)
        return true;
    if (position == list_column_find("disagreements"))
        return layout->shows_disagreements;
    return is_asked_about(layout, position) ||
           (list_column_at(position).is_usual &&
            (layout->shows_user || position != list_column_find("user")));
}

static void choose_columns(struct list_rows *rows)
{
    const struct list_layout *layout = rows->layout;
    rows->columns =
        alloc_zeroed(list_column_count() + layout->column_count + KEY_COUNT, sizeof *rows->columns);
    for (size_t i = 0; i < layout->column_count; i++) {
        rows->columns[rows->shown_count] = list_column_at(layout->columns[i]);
        rows->columns[rows->shown_count++].column.show = SHOW_ALWAYS;
    }
    for (size_t i = 0; i < list_column_count() && layout->column_count == 0; i++) {
        struct list_column own = list_column_at(i);
        own.column.drop_order = is_asked_about(layout, i) ? 0 : own.column.drop_order;
        if (is_shown_by_default(layout, i))
            rows->columns[rows->shown_count++] = own;
    }
    struct list_column *keys = rows->columns + rows->shown_count;
    keys[START_KEY] = list_column_at(list_column_find("start"));
    keys[ID_KEY] = list_column_at(list_column_find("id"));
    keys[SORT_KEY] =
        layout->order == ORDER_BY_COLUMN ? list_column_at(layout->sort_column) : keys[START_KEY];
}

void list_rows_begin(struct list_rows *rows, const struct list_layout *layout, FILE *stream)
{
    *rows = (struct list_rows){layout, stream, .table = {layout->format, .decimals = 3}};
    choose_columns(rows);
    for (size_t i = 0; i < rows->shown_count; i++) {
        struct column column = rows->columns[i].column;
        column.of = (int)i;
        column.fill = fill_kept;
        if (layout->format == FORMAT_TEXT)
            column.heading = rows->columns[i].title;
        if (layout->format == FORMAT_TEXT && column.unit == UNIT_TIME) {
            column.unit = UNIT_TEXT;
            column.fill = fill_date;
        }
        table_add(&rows->table, column);
    }
    if (layout->format != FORMAT_TEXT)
        table_begin_records(&rows->table, stream);
}

/* The caller frees it. Until the texts have their place, each has its offset. */
static struct kept_cell *make_row(struct list_rows *rows, const struct listed_job *job)
{
    size_t count = rows->shown_count + KEY_COUNT;
    struct kept_cell *row = alloc_zeroed(count, sizeof *row);
    struct text texts = {0};
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = cell_fill(&rows->cell, &rows->columns[i].column, job);
        row[i] = (struct kept_cell){.real = cell->real, (uint8_t)cell->kind, cell->mark};
        if (has_text(cell->kind)) {
            row[i].integer = (int64_t)texts.length;
            text_append_bytes(&texts, cell->text, strlen(cell->text) + 1);
        } else if (cell->kind == CELL_INTEGER && cell->integer > INT64_MAX) {
            row[i] = (struct kept_cell){.real = (double)cell->integer, CELL_REAL, cell->mark};
        } else if (cell->kind == CELL_INTEGER) {
            row[i].integer = (int64_t)cell->integer;
        }
    }
    row = alloc_resized(row, count * sizeof *row + texts.length, 1);
    char *place = memcpy(row + count, text_string(&texts), texts.length);
    for (size_t i = 0; i < count; i++) {
        if (has_text(row[i].kind))
            row[i].text = place + row[i].integer;
    }
    text_free(&texts);
    return row;
}

/* An unknown one is the highest: a job that has no start is yet to come. */
static int compare_cells(const struct kept_cell *one, const struct kept_cell *other)
{
    if (one->kind == CELL_UNKNOWN || other->kind == CELL_UNKNOWN)
        return (one->kind == CELL_UNKNOWN) - (other->kind == CELL_UNKNOWN);
    if (has_text(one->kind))
        return strverscmp(one->text, other->text);
    if (one->kind == CELL_INTEGER && other->kind == CELL_INTEGER)
        return INDEX_ORDER(one->integer, other->integer);
    return INDEX_ORDER(one->kind == CELL_REAL ? one->real : (double)one->integer,
                       other->kind == CELL_REAL ? other->real : (double)other->integer);
}

/* Amounts have the largest first, and efficiencies the worst. What is unknown comes last. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct list_rows *rows = context;
    const struct kept_cell *one = *(struct kept_cell *const *)left + rows->shown_count;
    const struct kept_cell *other = *(struct kept_cell *const *)right + rows->shown_count;
    enum unit unit = rows->columns[rows->shown_count + SORT_KEY].column.unit;
    bool is_descending =
        (unit != UNIT_TEXT && unit != UNIT_TIME && unit != UNIT_SHARE) != rows->layout->is_reversed;
    int order = compare_cells(&one[SORT_KEY], &other[SORT_KEY]);
    if (is_descending && one[SORT_KEY].kind != CELL_UNKNOWN && other[SORT_KEY].kind != CELL_UNKNOWN)
        order = -order;
    for (size_t key = START_KEY; order == 0 && key < KEY_COUNT; key++)
        order = compare_cells(&one[key], &other[key]);
    return order;
}

/* In the usual order, which ends with the newest, it is the newest that are kept. */
static void sort_and_limit(struct list_rows *rows)
{
    const struct list_layout *layout = rows->layout;
    if (layout->order != ORDER_AS_READ && rows->count > 1)
        qsort_r(rows->rows, rows->count, sizeof(struct kept_cell *), compare_rows, rows);
    if (layout->limit == 0 || rows->count <= layout->limit)
        return;
    size_t first = layout->order == ORDER_BY_START ? rows->count - layout->limit : 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct kept_cell *row = rows->rows[i];
        rows->rows[i] = NULL;
        if (i >= first && i < first + layout->limit)
            rows->rows[i - first] = row;
        else
            free(row);
    }
    rows->count = layout->limit;
}

void list_rows_add(struct list_rows *rows, const struct listed_job *job)
{
    const struct list_layout *layout = rows->layout;
    if (layout->order == ORDER_AS_READ && layout->limit > 0 && rows->added >= layout->limit)
        return;
    rows->added++;
    struct kept_cell *row = make_row(rows, job);
    if (layout->order == ORDER_AS_READ && layout->format != FORMAT_TEXT) {
        table_print_record(&rows->table, row, rows->stream);
        free(row);
        return;
    }
    rows->rows =
        alloc_room(rows->rows, &rows->capacity, rows->count + 1, sizeof(struct kept_cell *));
    rows->rows[rows->count++] = row;
    if (layout->limit > 0 && rows->count > 2 * layout->limit + 1000)
        sort_and_limit(rows);
}

static bool has_mark(const struct list_rows *rows, char mark)
{
    for (size_t i = 0; i < rows->count; i++) {
        for (size_t column = 0; column < rows->table.count; column++) {
            const struct kept_cell *cell = &rows->rows[i][rows->table.columns[column].of];
            if (cell->mark == mark && cell->kind != CELL_UNKNOWN)
                return true;
        }
    }
    return false;
}

static void print_text(struct list_rows *rows)
{
    static const char *const legends[] = {
        "?  a node or a last reading is missing, so this is incomplete",
        ">  at least this: some of it could not be counted",
        "*  against the whole node, since nothing confined the job",
        "~  an estimate, since the node was shared"};
    const size_t max_text_width = 40;
    table_measure(&rows->table, (const void *const *)rows->rows, rows->count, max_text_width);
    if (terminal_is_capable() && rows->layout->column_count == 0)
        table_fit(&rows->table, terminal_size().columns);
    table_print(&rows->table, NULL, rows->stream);
    for (size_t i = 0; i < rows->count; i++)
        table_print(&rows->table, rows->rows[i], rows->stream);
    const char *gap = "\n";
    for (size_t i = 0; i < COUNT_OF(legends); i++) {
        if (has_mark(rows, legends[i][0])) {
            fprintf(rows->stream, "%s%s\n", gap, legends[i]);
            gap = "";
        }
    }
}

void list_rows_finish(struct list_rows *rows)
{
    bool is_text = rows->layout->format == FORMAT_TEXT;
    sort_and_limit(rows);
    if (is_text && rows->count > 0)
        print_text(rows);
    for (size_t i = 0; i < rows->count; i++) {
        if (!is_text)
            table_print_record(&rows->table, rows->rows[i], rows->stream);
        free(rows->rows[i]);
    }
    table_end_records(&rows->table, rows->stream);
    table_free(&rows->table);
    text_free(&rows->cell.buffer);
    free(rows->rows);
    free(rows->columns);
}
