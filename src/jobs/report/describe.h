/* The facts of a job that has been found, with its advice: the JSON of a report. */
#ifndef JOBS_REPORT_DESCRIBE_H
#define JOBS_REPORT_DESCRIBE_H

#include "jobs/report/find.h"

json_t *describe_found_job(const struct job_query *query, struct found_job *found);

#endif
