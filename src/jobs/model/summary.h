/* What is said of one job, as one JSON object. docs/report.md has its fields. */
#ifndef JOBS_MODEL_SUMMARY_H
#define JOBS_MODEL_SUMMARY_H

#include "jobs/model/job.h"

/* `problems` is an array of strings, or null. The advice is left empty. */
json_t *summary_of_job(const struct job *job, json_t *problems) __attribute__((returns_nonnull));

#endif
