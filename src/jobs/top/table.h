/* The table, fitted to the width of a screen. */
#ifndef JOBS_TOP_TABLE_H
#define JOBS_TOP_TABLE_H

#include "jobs/top/columns.h"

struct table {
    size_t widths[COLUMN_COUNT]; /* 0 for a column that is left out */
    size_t gap;
    size_t screen_width;
    bool colour;
};

void table_fit(struct table *table, struct selection selection, unsigned features,
               size_t screen_width);

/* Each appends one line. */
void table_write_titles(const struct table *table, struct text *frame);
void table_write_row(const struct table *table, const struct row *row, struct text *frame);

#endif
