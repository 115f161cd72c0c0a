/* Which programs a job's CPU time went to, from two samples of its processes. No I/O. */
#ifndef AGENT_PROCFS_PROGRAM_TIMES_H
#define AGENT_PROCFS_PROGRAM_TIMES_H

#include "agent/procfs/fs_io.h"
#include "common/programs.h"

/* Adds what was used between the samples, and sets each `busy_cpus` in `now` for the next call. */
void program_times_add(struct programs *programs, const struct fs_io_rows *before,
                       struct fs_io_rows *now);

#endif
