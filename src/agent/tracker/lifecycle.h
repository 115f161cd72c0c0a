/* Notes work for later: while events are being applied, the tree is only half up to date. */
#ifndef AGENT_TRACKER_LIFECYCLE_H
#define AGENT_TRACKER_LIFECYCLE_H

#include "agent/tracker/run.h"

/* Chores wait until no event does. With none named, the unit is just listed if it can be. */
void lifecycle_defer(struct tracker *tracker, struct run *run, uint8_t deferred);

/* The life of a unit in the listener's eyes: listed, closed, lingering, dropped. */

/* Of jobs, and again of steps. Beyond it the oldest go early. */
enum { MAX_LINGERING = 10000 };

/* Does the chores of the first job on the agenda, and of its steps. False if there is none. */
bool lifecycle_do_deferred(struct tracker *tracker);

/* Makes a closed job's energy final, if the sensors have been booked up to its end. */
void lifecycle_finish_energy(struct tracker *tracker, struct run *job);

/* Drops the ended runs whose time is up. Returns when the next one's is, or INT64_MAX. */
int64_t lifecycle_expire(struct tracker *tracker, int64_t now_ns);

#endif
