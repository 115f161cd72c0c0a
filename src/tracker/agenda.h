/* Notes work for later: while events are being applied, the tree is only half up to date. */
#ifndef TRACKER_AGENDA_H
#define TRACKER_AGENDA_H

#include "tracker/model.h"

/* Checks are urgent, and run after every batch of events. */
void agenda_check(struct tracker *tracker, struct unit *unit, enum check_reason reason);

/* Chores wait until no event does. With none named, the unit is just listed if it can be. */
void agenda_chores(struct tracker *tracker, struct unit *unit, uint8_t chores);

/* Takes over `fd`, for which the caller holds a DESCRIPTOR_PROBE. */
void notice_open(struct tracker *tracker, struct notice *notice, int fd);
void notice_close(struct tracker *tracker, struct notice *notice);

#endif
