/* The ids of an array's elements, "100_3" or "771[12]", and of a heterogeneous job's components. */
#ifndef JOBS_MODEL_MEMBER_ID_H
#define JOBS_MODEL_MEMBER_ID_H

#include "jobs/model/run.h"

/* The length of the whole's id, with which a member's starts. 0 for any other id, or for null. */
size_t member_id_stem(const char *id);

/* What users call the job: its id as a member, or else its own. */
const char *run_typed_id(const struct run *run);
/* Whether it is in the array or heterogeneous job with this id. */
bool run_is_member_of(const struct run *run, const char *whole);

/* Slurm has one record for elements that have not started: "100_[4-9,20-30:2]". */

/* How many elements the id stands for: 1 unless it is such a range. */
int64_t member_id_count(const char *id);
/* Whether `id`, which may be null, is a range that has the element. */
bool member_id_range_has(const char *id, const char *element);

#endif
