/* Connecting to one host of many without holding up the rest, despite libpcp's global locks. */
#ifndef JOBS_DIAL_H
#define JOBS_DIAL_H

#include <stdbool.h>
#include <stdint.h>

struct dial {
    const char *fault; /* why the host's name gave no address; else null */
    int64_t took_ns;
};

/* As pmNewContext, but libpcp gets an address: it would look the name up under a lock. */
int dial_host(struct dial *dial, const char *host);

/*
 * libpcp also holds a lock while it waits for a host to look up metric names. So threads take
 * turns between these two calls, and a request that keeps another thread waiting is interrupted.
 * The second returns false if that may have happened.
 */
void dial_begin_naming(const struct dial *dial);
bool dial_end_naming(void);

#endif
