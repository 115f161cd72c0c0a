/*
 * A job's CPU counter keeps the time of removed steps. If one step alone went unread since the
 * books were last balanced, what the others do not explain is that step's.
 */
#ifndef TRACKER_BALANCE_H
#define TRACKER_BALANCE_H

#include "tracker/model.h"

/*
 * Completes the job's steps that are about to close, where it can. Returns false, having changed
 * nothing, if it was disturbed and it is worth asking again once new events are applied.
 */
bool cpu_recovery_update(struct tracker *tracker, struct run *job);

/* Notes whether the scheduler's daemon shares the step's directory, which spoils the proof. */
void cpu_recovery_check_daemon(struct tracker *tracker, struct run *step);

void cpu_recovery_reset(struct run *job);

#endif
