/* Totals as a table: the columns for people and those for programs, and the flags of a row. */
#ifndef JOBS_USAGE_COLUMNS_H
#define JOBS_USAGE_COLUMNS_H

#include "jobs/output/table.h"
#include "jobs/usage/aggregate.h"

/* For CSV or JSON. Its rows are of struct usage_row. */
struct table usage_record_table(const struct key_list *by, enum format format);
/* In any format but HTML. */
void usage_print(const struct aggregate *aggregate, enum format format, FILE *stream);

/* Adds a warning for each flag that some job has. With letters, they explain the column NOTES. */
void usage_explain_flags(const struct sum *sum, bool with_letters, struct warnings *warnings);

#endif
