/* Top's tables. Their rows are of struct row. */
#ifndef JOBS_TOP_COLUMNS_H
#define JOBS_TOP_COLUMNS_H

#include "jobs/output/table.h"
#include "jobs/top/view.h"

/* Fitted to the rows and the width. */
struct table columns_for_screen(struct selection selection, unsigned features, size_t width);
/* Nothing is cut, and the name, which may hold spaces, is last. Scripts count these columns. */
struct table columns_for_plain_rows(unsigned features);
/* These follow from the options alone: CSV cannot add a column when a GPU job comes. */
struct table columns_for_records(enum format format, unsigned features);

/* Explains the marks that go with a feature; null if there are none. */
const char *column_note(unsigned feature);

#endif
