/* Makes and reads JSON objects and arrays of them. A member that is unknown is absent. */
#ifndef JOBS_MODEL_JSON_H
#define JOBS_MODEL_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

json_t *object_new(void) __attribute__((returns_nonnull));

/* Each leaves the field out if the value is unknown: null, UNKNOWN or not a number. */
void object_set_text(json_t *record, const char *field, const char *value);
void object_set_integer(json_t *record, const char *field, int64_t value);
/* To three decimal places. */
void object_set_real(json_t *record, const char *field, double value);
/* RFC 3339, in UTC, to the millisecond. */
void object_set_time(json_t *record, const char *field, int64_t time_ns);

/* NAN if it is unknown, so that every comparison with it is false. */
double member_number(const json_t *record, const char *field);
/* Negative if it is unknown. */
int64_t member_integer(const json_t *record, const char *field);
const char *member_text(const json_t *record, const char *field);
bool member_is(const json_t *record, const char *field, const char *text);
bool member_is_true(const json_t *record, const char *field);
bool member_is_false(const json_t *record, const char *field);
/* Compares as text, with runs of digits as numbers. An absent field comes first. */
int member_compare(const json_t *left, const json_t *right, const char *field);

/* Copies the field, if it is there. */
void member_copy(json_t *to, const json_t *from, const char *field);

json_t *array_new(void) __attribute__((returns_nonnull));
/* For an array of strings, or null. */
void array_add_text(json_t *strings, const char *format, ...) __attribute__((format(printf, 2, 3)));
void array_sort(json_t *records, int (*compare)(const json_t *left, const json_t *right));
/* A new array of those from `first` on that are equal to it. */
json_t *array_like(const json_t *records, size_t first,
                   int (*compare)(const json_t *left, const json_t *right));
size_t array_count_with(const json_t *records, const char *field);
/* Null if none has the field. */
json_t *array_highest(const json_t *records, const char *field);
json_t *array_lowest(const json_t *records, const char *field);

#endif
