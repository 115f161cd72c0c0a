/* Numbers and times as a page shows them. */
#ifndef JOBS_OUTPUT_PAGE_FIGURES_H
#define JOBS_OUTPUT_PAGE_FIGURES_H

#include "common/text.h"

#include <jansson.h>
#include <stdbool.h>

/* Writes markup. False if the value is absent, or the form has nothing to say about it. */
bool figure_write(struct text *page, const json_t *value, const char *form);

#endif
