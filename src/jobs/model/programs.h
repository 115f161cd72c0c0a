/* A job's programs, over all its runs. A run has them as the agent's text. */
#ifndef JOBS_MODEL_PROGRAMS_H
#define JOBS_MODEL_PROGRAMS_H

#include "common/programs.h"
#include "jobs/model/run.h"

/* The caller frees them. */
struct programs programs_of_runs(struct run_list runs);

/*
 * The name of the first, or null if that has under a tenth of the runs' CPU time: the work was then
 * done by something that was not seen. It lasts as long as `programs`.
 */
const char *programs_main(const struct programs *programs, struct run_list runs);
/* Sets `programs` and `program`, as far as they are known. */
void programs_set_members(json_t *object, struct run_list runs);

#endif
