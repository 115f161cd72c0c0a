/* A report as text, on one screen. */
#ifndef JOBS_REPORT_SUMMARY_H
#define JOBS_REPORT_SUMMARY_H

#include "common/text.h"

#include <jansson.h>

/* The tables are summarised so that the whole fits in `lines`, if the advice leaves room. */
void summary_write(const json_t *facts, size_t lines, struct text *screen);

#endif
