/* The times in which a job may have come and gone unseen, by the agent or by its clients. */
#ifndef AGENT_TRACKER_OUTAGES_H
#define AGENT_TRACKER_OUTAGES_H

#include "common/clock.h"
#include "common/text.h"

enum { MAX_OUTAGES = 16 };

/* All times are by the wall clock. All zeros has watched nothing. */
struct outages {
    struct period periods[MAX_OUTAGES]; /* oldest first */
    size_t count;
    int64_t watched_ns; /* when the agent last knew of every event */
    int64_t dropped_ns; /* every run that it no longer lists had ended by then */
};

/* Adds the time since `watched_ns`. Beyond MAX_OUTAGES the oldest two become one. */
void outages_add(struct outages *outages);

/* "FROM-UNTIL,FROM-UNTIL", in nanoseconds. */
void outages_format(const struct outages *outages, struct text *text);

/* All of it, for the journal. Text that is malformed changes nothing. */
void outages_save(const struct outages *outages, struct text *text);
void outages_restore(struct outages *outages, const char *text);

#endif
