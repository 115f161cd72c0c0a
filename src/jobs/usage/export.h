/* Rows for programs to read. Sums are written with every digit, however many. */
#ifndef JOBS_USAGE_EXPORT_H
#define JOBS_USAGE_EXPORT_H

#include "jobs/usage/breakdown.h"

#include <jansson.h>

void export_json(const struct breakdown *rows, FILE *stream);
void export_csv(const struct breakdown *rows, FILE *stream);

/* The same fields as an object, in which a sum too large for an integer is a real. */
json_t *export_row(const struct usage_row *row, const struct key_list *by);

#endif
