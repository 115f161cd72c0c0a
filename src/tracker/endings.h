/*
 * Takes a unit's final figures while its cgroup still exists. A unit is settled when they were
 * read with no process of the user's left in it, and none has come since.
 */
#ifndef TRACKER_ENDINGS_H
#define TRACKER_ENDINGS_H

#include "tracker/model.h"

/* Runs the checks on the agenda. */
void final_read_do_checks(struct tracker *tracker);

/* Something has entered the unit, or may have. */
void final_read_invalidate(struct run *run);

/* Whether the exit of a user's process will prompt a check, so that none is needed before. */
bool final_read_has_pidfd(const struct run *run);

#endif
