/* Which hosts gave a sample in a round, and the news of those that come and go. */
#ifndef JOBS_TOP_ROLL_H
#define JOBS_TOP_ROLL_H

#include "jobs/hosts.h"

/* The first member of every sample. */
struct sample_head {
    uint64_t connection;
};

struct attendance {
    uint64_t connection;
    bool absent;
    unsigned absences; /* since it was last there for a good while */
    int64_t back_ns;
    unsigned late; /* samples on end that took longer than the interval */
};

struct roll {
    const struct hosts *hosts;
    const struct round *round;
    size_t present;
    int64_t time_ns; /* of the tick, on our wall clock */
    int64_t wall_offset_ns;
    struct attendance *attendances;
    bool drop_told;
};

void roll_init(struct roll *roll, const struct hosts *hosts);
void roll_free(struct roll *roll);

void roll_call(struct roll *roll, const struct round *round);
/* Names on standard error each host that has gone missing, come back, restarted or lags. */
void roll_announce(struct roll *roll);
/* A line of plain text with the hosts that are missing, if any is. */
void roll_write_missing(const struct roll *roll);

#endif
