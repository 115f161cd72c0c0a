/* What a job should do differently next time. docs/reference/advice.md has the thresholds. */
#ifndef JOBS_MODEL_ADVICE_ADVICE_H
#define JOBS_MODEL_ADVICE_ADVICE_H

#include "jobs/model/advice/request.h"
#include "jobs/model/summary.h"
#include "jobs/model/waste.h"

/* Fills in `advice` in the summary's JSON, and `no_verdict` or `unjudged` where it cannot judge. */
void advice_give(const struct summary *summary, json_t *object);

/* The same, but for the requests: the plan that it returns, or an array's, adds those. */
struct request_plan advice_find(const struct summary *summary, json_t *object);
/* Whether the object's advice says how to waste less of this. */
bool advice_is_on_waste(const json_t *object, enum waste waste);

#endif
