/* A live job's energy and GPU counters as text, so that they do not fall at a restart. */
#ifndef TRACKER_ENERGY_MEMO_H
#define TRACKER_ENERGY_MEMO_H

#include "tracker/energy.h"

/* Appends nothing for a job that has no such figures. docs/instances.md has the format. */
void energy_memo_format(const struct job_energy *job, struct text *memo);

/* For a job that has been booked nothing yet. It stops at the first part that is malformed. */
void energy_memo_parse(const char *memo, struct job_energy *job);

#endif
