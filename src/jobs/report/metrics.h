/* The metrics that a report reads from a pmcd or an archive, and the field that each becomes. */
#ifndef JOBS_REPORT_METRICS_H
#define JOBS_REPORT_METRICS_H

#include "jobs/pcp/pmcd_client.h"

#include <jansson.h>

enum tree { TREE_NODE, TREE_JOB, TREE_STEP, TREE_GPU, TREE_COUNT };

enum { MAX_METRICS = 96 };

size_t metrics_count(void);
const struct wanted *metrics_wanted(void);
enum tree metrics_tree(size_t metric);

/* Sets the metric's field in `record`. False if the fetch result has no usable value. */
bool metrics_store(size_t metric, const struct fetch_result *fetched, int instance, json_t *record);

#endif
