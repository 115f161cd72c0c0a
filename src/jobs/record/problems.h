/* What is wrong now, one line for each kind of problem. Each is logged once, when it begins. */
#ifndef JOBS_RECORD_PROBLEMS_H
#define JOBS_RECORD_PROBLEMS_H

#include "jobs/ledger/directory.h"

enum problem_kind {
    PROBLEM_SOURCE,
    PROBLEM_INTERVAL,
    PROBLEM_PRIVACY,
    PROBLEM_METRICS,
    PROBLEM_ARCHIVES,
    PROBLEM_LEDGER,
    PROBLEM_CHECKPOINT,
    PROBLEM_COUNT
};

/* All zeros is a list that is kept in no file. */
struct problems {
    char *lines[PROBLEM_COUNT];
    bool has_failed; /* to fetch or to write, at any time */
    bool is_published;
    int fd;
    bool unsaved;
};

/* Keeps the list in a file from now on, for doctor. */
int problems_publish(struct problems *problems, const struct directory *spool, const char *path);
/* Leaves the file empty. */
void problems_withdraw(struct problems *problems);
void problems_free(struct problems *problems);

/* Takes over `lines`, which has no final newline. Null says that the problem is over. */
void problems_set(struct problems *problems, enum problem_kind kind, char *lines);

#endif
