/* What a job should do differently next time. docs/report.md has the thresholds. */
#ifndef JOBS_MODEL_ADVICE_H
#define JOBS_MODEL_ADVICE_H

#include "jobs/model/summary.h"

/* Fills in `advice` in the summary's JSON, and `no_verdict` or `unjudged` where it cannot judge. */
void advice_give(const struct summary *summary, json_t *object);

/* A job that still runs, or that was cut short, may not have come to its peak of memory. */
bool advice_may_lack_peak(const struct summary *summary);

#endif
