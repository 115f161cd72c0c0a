/* Writes rows as text in columns, as CSV or as JSON. What a row is, only its columns know. */
#ifndef JOBS_OUTPUT_TABLE_H
#define JOBS_OUTPUT_TABLE_H

#include "jobs/model/sum.h"

enum format { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON, FORMAT_HTML, FORMAT_JOBSTATS };

/* One value. It is unknown until it is set, and these setters leave an unknown value so. */
struct cell {
    int of; /* the column's */
    enum { CELL_UNKNOWN, CELL_TEXT, CELL_NUMERAL, CELL_INTEGER, CELL_REAL } kind;
    const char *text; /* or a numeral: a number or an array, already written as in JSON */
    amount integer;
    double real;
    char mark;          /* in text, it comes before a known value */
    struct text buffer; /* empty, for a column that composes its text; in text it may stay so */
};

void cell_set_text(struct cell *cell, const char *text);
/* To what has been appended to `buffer`. */
void cell_set_composed(struct cell *cell);
void cell_set_integer(struct cell *cell, int64_t integer);
void cell_set_real(struct cell *cell, double real);
void cell_set_field(struct cell *cell, const struct run *run, enum field field);
void cell_set_sum(struct cell *cell, const struct sum *sum, enum field figure);

typedef void (*cell_filler)(struct cell *cell, const void *row);

struct column {
    const char *heading;
    enum unit unit;
    cell_filler fill;
    int of; /* for `fill`: mostly a field */

    /* The rest is for text. Text is set to the left, and numbers to the right. */
    size_t width;
    enum { SHOW_ALWAYS, SHOW_IF_KNOWN, SHOW_UNLESS_ZERO } show; /* for table_measure */
    int drop_order;                                             /* for table_fit: highest first */
    bool is_key; /* table_fit does not cut it, since its end may be all that tells rows apart */
    /* Returns the terminal's code for the cell, or "". */
    const char *(*style)(const void *row);
};

/* Returns the cell. */
const struct cell *cell_fill(struct cell *cell, const struct column *column, const void *row);

/* Its heading and unit are the field's, and its cells come from the table's `fill_field`. */
#define FIELD_COLUMN(field) .of = (field)

/* Set the first three, and leave the rest zero. */
struct table {
    enum format format;
    cell_filler fill_field;
    int decimals; /* of real numbers in CSV and JSON */

    struct column *columns;
    size_t count;
    size_t fitted_width; /* 0 unless table_fit has cut the table to it */
    bool has_wide_gaps;
    bool has_records;
    struct cell cell;
    struct text shown;
    struct text line;
    struct {
        int64_t second;
        char text[32];
    } dates[2]; /* the last that were written, since the C library is slow at it */
};

void table_add(struct table *table, struct column column);
void table_add_all(struct table *table, const struct column *columns, size_t count);
/* Adds the ledger's figures that have `column` in the field table, each like the model. */
void table_add_extra_figures(struct table *table, struct column model);
void table_free(struct table *table);

/*
 * Widens each column to its heading and these rows, and removes those that have nothing to show.
 * A cell that is wider than `max_width` is not cut: it moves the rest of its own row.
 */
void table_measure(struct table *table, const void *const *rows, size_t count, size_t max_width);
/* After table_measure: removes columns and cuts texts, until the table fits a screen. */
void table_fit(struct table *table, size_t width);

/* A null row is the headings, which JSON does not have. JSON leaves unknown values out. */
void table_append_row(struct table *table, const void *row, struct text *line);
/* The same, as a line of its own. */
void table_print(struct table *table, const void *row, FILE *stream);

/* A whole file of CSV, or one JSON array. */
void table_begin_records(struct table *table, FILE *stream);
void table_print_record(struct table *table, const void *row, FILE *stream);
void table_end_records(const struct table *table, FILE *stream);

/* As table_append_row would write it in JSON, but an integer beyond 63 bits becomes a real. */
json_t *table_row_object(struct table *table, const void *row) __attribute__((returns_nonnull));

#endif
