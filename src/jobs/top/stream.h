/* Rows for a pipe or a file: plain text, CSV or JSON Lines. */
#ifndef JOBS_TOP_STREAM_H
#define JOBS_TOP_STREAM_H

#include "jobs/output/table.h"
#include "jobs/top/monitor.h"

/* Runs until no sample is left, or the output fails. The first must have been taken. */
void stream_run(struct monitor *monitor, enum format format);

/* On standard error. */
void stream_explain_emptiness(const struct monitor *monitor);

#endif
