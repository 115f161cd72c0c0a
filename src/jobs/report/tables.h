/* The tables of nodes and of steps. Where not all fit, the most telling rows are shown. */
#ifndef JOBS_REPORT_TABLES_H
#define JOBS_REPORT_TABLES_H

#include "common/text.h"

#include <jansson.h>

/* Writes at most `lines`, a blank one before each table included. */
void tables_write(const json_t *facts, size_t lines, struct text *screen);

#endif
