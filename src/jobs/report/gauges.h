/* A text report's lines on the whole job's use of each resource. */
#ifndef JOBS_REPORT_GAUGES_H
#define JOBS_REPORT_GAUGES_H

#include "common/text.h"

#include <jansson.h>

void gauges_write_cpu(const json_t *facts, struct text *screen);
void gauges_write_programs(const json_t *facts, struct text *screen);
void gauges_write(const json_t *facts, struct text *screen);

#endif
