/* What the facts say should be done differently next time. docs/report.md has the thresholds. */
#ifndef JOBS_REPORT_ADVICE_H
#define JOBS_REPORT_ADVICE_H

#include <jansson.h>

/* Fills in `advice`, and `no_verdict` or `unjudged` for what cannot be judged. */
void advice_give(json_t *facts);

#endif
