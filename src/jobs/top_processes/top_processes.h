/* pcp jobs top --processes: a row for each process, the busiest first. */
#ifndef JOBS_TOP_PROCESSES_TOP_PROCESSES_H
#define JOBS_TOP_PROCESSES_TOP_PROCESSES_H

#include "jobs/cli/options.h"
#include "jobs/pcp/host_poller.h"

/* Returns the exit status. */
int top_processes_run(const struct options *options, struct poller_plan plan, uint64_t samples);

#endif
