/* Which metrics go into job archives, and which never may. */
#ifndef JOBS_RECORD_METRIC_CHOICE_H
#define JOBS_RECORD_METRIC_CHOICE_H

#include "jobs/record/catalog.h"

struct subtree {
    const char *name;
    enum scope scope; /* SCOPE_JOB and SCOPE_STEP take in their parts */
};

/* Ends with an empty one. */
extern const struct subtree usual_subtrees[];

/* Why a metric that the site asks for must be left out, or null. */
const char *metric_choice_error(const char *name, const pmDesc *description, pmID agent_metric);

#endif
