/* Lines that fit the report's width. They take what jobs/display.h wrote. */
#ifndef JOBS_REPORT_LINES_H
#define JOBS_REPORT_LINES_H

#include "jobs/output/display.h"

#include <jansson.h>

enum { REPORT_COLUMNS = 80 };

/* Moves `line` to the screen, cut if it is too long. */
void lines_add(struct text *screen, struct text *line);
/* Likewise, but after `label`, and broken at newlines and between words into at most `most` lines.
 */
void lines_wrap(struct text *screen, const char *label, struct text *line, size_t most);
size_t lines_count(const struct text *screen);

/* A field's text, made harmless and cut to `width`. */
void lines_append_field(struct text *line, const json_t *record, const char *field, size_t width);
/* A field in seconds, or if its name ends in _ns in nanoseconds: a sum, so given in hours if large.
 */
void lines_append_duration(struct text *line, const json_t *record, const char *field);

#endif
