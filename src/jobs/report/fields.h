/* The state and times of a job, host or step in a report's JSON. */
#ifndef JOBS_REPORT_FIELDS_H
#define JOBS_REPORT_FIELDS_H

#include "jobs/model/json.h"

bool facts_is_running(const json_t *run);
int64_t facts_start_ns(const json_t *run);
/* Its end or, while it has none, the time of its figures. */
int64_t facts_until_ns(const json_t *run);

#endif
