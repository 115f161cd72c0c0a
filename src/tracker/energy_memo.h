/* A live job's energy and GPU counters as text, so that they do not fall at a restart. */
#ifndef TRACKER_ENERGY_MEMO_H
#define TRACKER_ENERGY_MEMO_H

#include "tracker/energy.h"

/* Appends nothing for a job that has no such figures. docs/instances.md has the format. */
void job_energy_format(const struct job_energy *job, struct text *counters);

/* For a job that has been booked nothing yet. It stops at the first part that is malformed. */
void job_energy_parse(const char *counters, struct job_energy *job);

#endif
