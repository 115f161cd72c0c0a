/* pcp jobs top --metrics: a line for each host, metric and instance, round after round. */
#ifndef JOBS_TOP_METRICS_TOP_METRICS_H
#define JOBS_TOP_METRICS_TOP_METRICS_H

#include "jobs/output/table.h"
#include "jobs/top_metrics/values.h"

/* Returns the exit status. */
int top_metrics_run(const struct hosts *hosts, struct poller_plan plan, struct value_plan wanted,
                    uint64_t samples, enum format format);

#endif
