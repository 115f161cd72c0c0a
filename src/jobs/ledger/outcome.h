/* How the latest sweep went, and what waits in the spool. None of this touches the server. */
#ifndef JOBS_LEDGER_OUTCOME_H
#define JOBS_LEDGER_OUTCOME_H

#include "jobs/ledger/shelf.h"

/* The recorder holds the one while it runs, and lists what is wrong in the other, a line each. */
#define RECORDER_LOCK "state/recorder.lock"
#define RECORDER_PROBLEMS "state/recorder.problems"

/* Times are 0 for never. */
struct outcome {
    int64_t began_ns;
    int64_t ended_ns; /* before `began_ns` while a sweep is under way */
    int64_t succeeded_ns;
    char fault[768];
};

struct outcome outcome_read(const struct shelf *spool);
/* In place and always of one size, so that it works on a full disk. */
void outcome_write(const struct shelf *spool, const struct outcome *outcome);

struct backlog {
    int64_t records;
    int64_t archives;
    int64_t oldest_end_ns;
};

int backlog_count(const struct shelf *spool, const char *central, struct backlog *backlog);

#endif
