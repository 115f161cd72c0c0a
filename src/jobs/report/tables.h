/* A text report's nodes, steps or members. Where not all fit, the most telling rows are shown. */
#ifndef JOBS_REPORT_TABLES_H
#define JOBS_REPORT_TABLES_H

#include "common/text.h"

#include <jansson.h>
#include <stdbool.h>

/* Whether a table of these would show how each ended. */
bool any_has_outcome(const json_t *objects);

/* Writes at most `lines`, a blank one before each table included. */
void tables_write(const json_t *facts, size_t lines, struct text *screen);

/* Likewise, for an array or a heterogeneous job. */
void tables_write_members(const json_t *facts, size_t lines, struct text *screen);

#endif
