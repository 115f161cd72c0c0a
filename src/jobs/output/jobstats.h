/* The comment that jobstats, reportseff and Job Defense Shield read from Slurm's AdminComment. */
#ifndef JOBS_OUTPUT_JOBSTATS_H
#define JOBS_OUTPUT_JOBSTATS_H

#include "jobs/model/job.h"

/* Those tools take any figure for the whole job's, so a job that lacks some gets none. */
bool jobstats_has_figures(const struct job *job);

/* Of the last attempt: "JS1:" and its figures, or JS1:None or JS1:Short. The caller frees it. */
char *jobstats_comment(const struct job *job);

#endif
