/* Records for programs to read: JSON objects, written as JSON Lines or as CSV. */
#ifndef JOBS_OUTPUT_WRITER_H
#define JOBS_OUTPUT_WRITER_H

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

json_t *object_new(void) __attribute__((returns_nonnull));

/* Each leaves the field out if the value is unknown: null, UNKNOWN or not a number. */
void object_set_text(json_t *record, const char *field, const char *value);
void object_set_integer(json_t *record, const char *field, int64_t value);
/* To three decimal places. */
void object_set_real(json_t *record, const char *field, double value);
/* RFC 3339, in UTC, to the millisecond. */
void object_set_time(json_t *record, const char *field, int64_t time_ns);

void writer_json(const json_t *record, FILE *stream);

/* One cell, which no spreadsheet will take for a formula. */
void writer_csv_text(const char *text, FILE *stream);
/* `fields` ends with null. */
void writer_csv(const json_t *record, const char *const *fields, FILE *stream);

#endif
