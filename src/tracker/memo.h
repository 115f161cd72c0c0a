/* What the agent has worked out for a live unit and the kernel does not keep, across a restart. */
#ifndef TRACKER_MEMO_H
#define TRACKER_MEMO_H

#include "tracker/model.h"

/* Whether these fields of the unit could fall at a restart, had they been served and not noted. */
bool memo_covers(const struct unit *unit, field_set fields);

/* Hands the listener one line of text, if it differs from the last. */
void memo_note(struct tracker *tracker, struct unit *unit);

/* For a unit that is being listed. A memo that is malformed is ignored. */
void memo_restore(struct tracker *tracker, struct unit *unit, const char *memo);

#endif
