/*
 * What the spool remembers about delivery: the offset reached in each day file, and how the
 * latest sweep went. None of this touches the file server.
 */
#ifndef JOBS_LEDGER_DELIVERY_STATE_H
#define JOBS_LEDGER_DELIVERY_STATE_H

#include "common/clock.h"
#include "jobs/ledger/directory.h"

/*
 * How far each of the spool's day files has been dealt with. Losing the offsets only repeats work.
 */

/* The offsets are into the day file. */
struct delivery_offsets {
    uint64_t central;   /* the hash of its path; 0 without one */
    uint64_t mount;     /* the inode of its sign */
    int64_t delivered;  /* records */
    int64_t archived;   /* their archives */
    int64_t pruned;     /* local archives that have been dropped */
    int64_t compressed; /* local archives that have been compressed */
};

/* All zeros, unless offsets were saved for this central folder and fit the day file's size. */
struct delivery_offsets delivery_offsets_read(const struct directory *spool, const char *day_file,
                                              const char *central);
int delivery_offsets_write(const struct directory *spool, const char *day_file,
                           const struct delivery_offsets *offsets);
int delivery_offsets_remove(const struct directory *spool, const char *day_file);

/* The recorder locks the first while it runs, and lists its problems in the second, a line each. */
#define RECORDER_LOCK "state/recorder.lock"
#define RECORDER_PROBLEMS "state/recorder.problems"

/* The archives that were removed to make room. The count starts again after a quiet week. */
struct removals {
    int64_t last_ns;
    int64_t count;
    int64_t only_copies; /* among them */
};

#define REMOVALS_REMEMBERED_NS (7 * DAY)

void removals_describe(struct text *text, const struct removals *removals, const char *spool);

/* Times are 0 for never. */
struct delivery_status {
    int64_t began_ns;
    int64_t ended_ns; /* before `began_ns` while a sweep is under way */
    int64_t succeeded_ns;
    char error[768];
    struct removals removals;
};

struct delivery_status delivery_status_read(const struct directory *spool);
/* In place and always of one size, so that it works on a full disk. */
void delivery_status_write(const struct directory *spool, const struct delivery_status *delivery);

struct backlog {
    int64_t records;
    int64_t archives;
    int64_t oldest_end_ns;
};

int backlog_count(const struct directory *spool, const char *central, struct backlog *backlog);

#endif
