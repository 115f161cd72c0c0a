/* Which hosts gave a sample in a round, and messages about those that come and go. */
#ifndef JOBS_OUTPUT_HOST_STATUS_H
#define JOBS_OUTPUT_HOST_STATUS_H

#include "jobs/pcp/host_poller.h"

/* The first member of every sample. */
struct sample_head {
    uint64_t connection;
};

struct host_state {
    uint64_t connection;
    bool absent;
    unsigned absences; /* since it was last there for a good while */
    int64_t back_ns;
    unsigned late; /* samples on end that took longer than the interval */
};

struct host_status {
    const struct hosts *hosts;
    const struct round *round;
    size_t present;
    int64_t time_ns; /* of the tick, on our wall clock */
    int64_t wall_offset_ns;
    struct host_state *states;
    bool drop_told;
};

void host_status_init(struct host_status *host_status, const struct hosts *hosts);
void host_status_free(struct host_status *host_status);

void host_status_update(struct host_status *host_status, const struct round *round);
/* Names on standard error each host that has gone missing, come back, restarted or lags. */
void host_status_announce(struct host_status *host_status);
/* A line of plain text with the hosts that are missing, if any is. */
void host_status_write_missing(const struct host_status *host_status);

#endif
