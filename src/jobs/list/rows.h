/* Keeps the cells of each job that is listed, since the job itself goes; sorts them, and prints. */
#ifndef JOBS_LIST_ROWS_H
#define JOBS_LIST_ROWS_H

#include "jobs/list/columns.h"

struct list_layout {
    enum format format;
    size_t *columns; /* their positions; with none, the usual ones */
    size_t column_count;
    enum { ORDER_BY_START, ORDER_BY_COLUMN, ORDER_AS_READ } order;
    size_t sort_column;
    bool is_reversed;
    size_t limit;    /* 0 for none */
    bool shows_user; /* among the usual columns */
    bool shows_disagreements;
    struct waste_thresholds min_wasted;
};

struct list_rows {
    const struct list_layout *layout;
    FILE *stream;
    struct list_column *columns; /* those that are shown, and then what rows are sorted by */
    size_t shown_count;
    struct table table;
    struct cell cell;
    struct kept_cell **rows;
    size_t count;
    size_t capacity;
    size_t added;
};

void list_rows_begin(struct list_rows *rows, const struct list_layout *layout, FILE *stream);
/* With ORDER_AS_READ, CSV and JSON are printed at once. */
void list_rows_add(struct list_rows *rows, const struct listed_job *job);
/* Prints the rest, and frees everything. */
void list_rows_finish(struct list_rows *rows);

#endif
