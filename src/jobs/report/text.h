/* A report as text, on one screen. */
#ifndef JOBS_REPORT_TEXT_H
#define JOBS_REPORT_TEXT_H

#include "common/text.h"

#include <jansson.h>

/*
 * `facts` is the report's JSON. The tables are summarised so that the whole fits in `lines`, if the
 * advice leaves room.
 */
void report_text_write(const json_t *facts, size_t lines, struct text *screen);

#endif
