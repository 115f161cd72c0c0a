/* The whole job's use of each resource, as text. */
#ifndef JOBS_REPORT_GAUGES_H
#define JOBS_REPORT_GAUGES_H

#include "common/text.h"

#include <jansson.h>

void gauges_write(const json_t *facts, struct text *screen);

#endif
