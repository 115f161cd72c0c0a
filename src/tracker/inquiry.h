/* Asks workers about a job's processes: their environment, and their I/O counters. */
#ifndef TRACKER_INQUIRY_H
#define TRACKER_INQUIRY_H

#include "tracker/model.h"

bool inquiry_wants_environment(const struct tracker *tracker, const struct unit *unit);

/* `pid` is a process of the user's in the unit. Does nothing once the job's details are known. */
void inquire_environment(struct tracker *tracker, struct unit *unit, uint32_t pid);

/* Does nothing while the last inquiry is unanswered, or if it is younger than `max_age_ns`. */
void inquire_traffic(struct tracker *tracker, struct unit *job, int64_t max_age_ns);

/* For a job that has ended. */
void inquiries_close_files(struct tracker *tracker, struct unit *job);

/* For a unit that is being freed. */
void inquiries_abandon(struct unit *unit);

#endif
