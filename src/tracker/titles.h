/* The id of a job whose directory does not give it: its daemon's process title does. */
#ifndef TRACKER_TITLES_H
#define TRACKER_TITLES_H

#include "tracker/model.h"

/* Within a second the job is no longer provisional, with its id or without, and on the agenda. */
void titles_await(struct tracker *tracker, struct unit *job);
void titles_give_up(struct tracker *tracker, struct unit *job);

#endif
