/* Records for programs to read: JSON objects, written as JSON Lines or as CSV. */
#ifndef JOBS_OUTPUT_WRITER_H
#define JOBS_OUTPUT_WRITER_H

#include "jobs/model/json.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

void writer_json(const json_t *record, FILE *stream);

/* One cell, which no spreadsheet will take for a formula. */
void writer_csv_text(const char *text, FILE *stream);
/* `fields` ends with null. */
void writer_csv(const json_t *record, const char *const *fields, FILE *stream);

#endif
