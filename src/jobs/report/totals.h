/* Joins runs: the records of one job, or of one step, on several hosts. */
#ifndef JOBS_REPORT_TOTALS_H
#define JOBS_REPORT_TOTALS_H

#include <jansson.h>

/* Adds to one run what follows from its own figures: `state`, `elapsed_s`, efficiencies, power. */
void totals_derive(json_t *run);

/* The rest take runs that have been through totals_derive. */

/* `state`, `start`, `end` or `time`, `elapsed_s` and `complete`. */
void totals_set_times(json_t *whole, const json_t *runs);
/* `nodes_reported` and what was allocated, for runs of one attempt that are sorted by host. */
void totals_set_allocation(json_t *whole, const json_t *runs);
/* CPU, memory, I/O, GPUs and energy. */
void totals_set_figures(json_t *whole, const json_t *runs);

void totals_set_sum(json_t *whole, const json_t *runs, const char *field);
/* Over the runs that have both fields. */
void totals_set_ratio(json_t *whole, const char *name, const json_t *runs, const char *part,
                      const char *of);

#endif
