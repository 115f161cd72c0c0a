/* An array or a heterogeneous job as a whole, and the JSON object of docs/reference/report.md that
 * says it.
 */
#ifndef JOBS_MODEL_WHOLE_H
#define JOBS_MODEL_WHOLE_H

#include "jobs/model/job.h"

/* `members` are in order, and not empty. `problems` is an array of strings, or null. */
json_t *whole_to_json(const char *id, const struct job *members, size_t count, json_t *problems)
    __attribute__((returns_nonnull));

#endif
