/* Makes and reads JSON objects and arrays of them. A member that is unknown is absent. */
#ifndef JOBS_MODEL_JSON_H
#define JOBS_MODEL_JSON_H

#include "common/programs.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

json_t *object_new(void) __attribute__((returns_nonnull));

/* Each leaves the member out if the value is unknown: null, UNKNOWN or not a number. */
void object_set_text(json_t *object, const char *name, const char *value);
void object_set_integer(json_t *object, const char *name, int64_t value);
/* To three decimal places. */
void object_set_real(json_t *object, const char *name, double value);
/* RFC 3339, in UTC, to the millisecond. */
void format_utc_time(char text[32], int64_t time_ns);
void object_set_time(json_t *object, const char *name, int64_t time_ns);

/* The first MAX_PROGRAMS_SHOWN. An object gets no member if there are none. */
json_t *array_of_programs(const struct programs *programs);
void object_set_programs(json_t *object, const char *name, const struct programs *programs);
/* Appends such an array to a list in the agent's form. False if it is anything else. */
bool array_read_programs(const json_t *array, struct text *list);

/* As one line. */
void object_print(const json_t *object, FILE *stream);

/* NAN if it is unknown, so that every comparison with it is false. */
double member_number(const json_t *object, const char *name);
/* Negative if it is unknown. */
int64_t member_integer(const json_t *object, const char *name);
const char *member_text(const json_t *object, const char *name);
bool member_is(const json_t *object, const char *name, const char *text);
bool member_is_true(const json_t *object, const char *name);
bool member_is_false(const json_t *object, const char *name);
/* Whether the object's `lower_bounds` names the member. */
bool member_is_lower_bound(const json_t *object, const char *name);

json_t *array_new(void) __attribute__((returns_nonnull));
/* For an array of strings, or null. */
void array_add_text(json_t *strings, const char *format, ...) __attribute__((format(printf, 2, 3)));
size_t array_count_with(const json_t *objects, const char *name);
/* Null if none has the member. */
json_t *array_highest(const json_t *objects, const char *name);
json_t *array_lowest(const json_t *objects, const char *name);

/* Of a job, a node or a step in a report. One that is suspended counts. */
bool object_is_running(const json_t *object);

#endif
