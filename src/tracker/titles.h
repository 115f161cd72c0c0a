/* The id of a job whose directory does not give it: its daemon's process title does. */
#ifndef TRACKER_TITLES_H
#define TRACKER_TITLES_H

#include "tracker/model.h"

/* Within a second the job is no longer provisional, with its id or without, and on the agenda. */
void sluid_start_lookup(struct tracker *tracker, struct run *job);
void sluid_end_lookup(struct tracker *tracker, struct run *job);

#endif
