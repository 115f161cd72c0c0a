/* The reasons to doubt figures that were counted. Each has a letter, which marks rows in text. */
#ifndef JOBS_USAGE_DOUBTS_H
#define JOBS_USAGE_DOUBTS_H

#include "jobs/usage/totals.h"
#include "jobs/usage/warnings.h"

void doubts_append_letters(struct text *text, const struct totals *totals);
/* Adds a warning for each. With letters, they are the key to the rows' marks. */
void doubts_explain(const struct totals *totals, bool with_letters, struct warnings *warnings);

#endif
