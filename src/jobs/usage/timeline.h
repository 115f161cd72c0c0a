/* The `timeline` of facts.h. */
#ifndef JOBS_USAGE_TIMELINE_H
#define JOBS_USAGE_TIMELINE_H

#include "jobs/usage/survey.h"

#include <jansson.h>

/* The overviews of users and accounts must have the largest first. */
json_t *timeline_gather(const struct survey *survey);

#endif
