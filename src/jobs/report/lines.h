/* The lines of a text report, which fit a terminal. */
#ifndef JOBS_REPORT_LINES_H
#define JOBS_REPORT_LINES_H

#include "common/text.h"
#include "jobs/model/units.h"

#include <jansson.h>

enum { REPORT_COLUMNS = 80 };

/* Moves `line` to the screen, cut if it is too long. */
void lines_add(struct text *screen, struct text *line);

/*
 * Likewise, but after `label`, and broken at newlines and between words into `most` lines or fewer.
 */
void lines_wrap(struct text *screen, const char *label, struct text *line, size_t most);

size_t lines_count(const struct text *screen);

/* A member's text, made harmless and cut to `width`. */
void lines_append_field(struct text *line, const json_t *record, const char *field, size_t width);

void lines_append_quantity(struct text *line, enum unit unit, double value);
void lines_append_bytes(struct text *line, int64_t bytes);
void lines_append_count(struct text *line, const char *before, int64_t count, const char *noun);

#endif
