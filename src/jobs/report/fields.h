/* Reads records, and arrays of them. Any field may be absent, or of the wrong type. */
#ifndef JOBS_REPORT_FIELDS_H
#define JOBS_REPORT_FIELDS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* NAN if it is unknown, so that every comparison with it is false. */
double field_number(const json_t *record, const char *field);
/* Negative if it is unknown. */
int64_t field_integer(const json_t *record, const char *field);
const char *field_text(const json_t *record, const char *field);
bool field_is(const json_t *record, const char *field, const char *text);
bool field_is_true(const json_t *record, const char *field);
bool field_is_false(const json_t *record, const char *field);
/* Compares as text, with runs of digits as numbers. An absent field comes first. */
int field_compare(const json_t *left, const json_t *right, const char *field);

/* Copies the field, if it is there. */
void field_copy(json_t *to, const json_t *from, const char *field);

bool run_is_running(const json_t *run);
int64_t run_start_ns(const json_t *run);
/* Its end or, while it has none, the time of its figures. */
int64_t run_until_ns(const json_t *run);

json_t *records_new(void) __attribute__((returns_nonnull));
/* For an array of strings, or null. */
void records_add_text(json_t *strings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void records_sort(json_t *records, int (*compare)(const json_t *left, const json_t *right));
/* A new array of those from `first` on that are equal to it. */
json_t *records_like(const json_t *records, size_t first,
                     int (*compare)(const json_t *left, const json_t *right));
size_t records_count_with(const json_t *records, const char *field);
/* Null if none has the field. */
json_t *records_highest(const json_t *records, const char *field);
json_t *records_lowest(const json_t *records, const char *field);

#endif
