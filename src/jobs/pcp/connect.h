/* Connecting to one host of many without holding up the rest, despite libpcp's global locks. */
#ifndef JOBS_PCP_CONNECT_H
#define JOBS_PCP_CONNECT_H

#include <stdbool.h>
#include <stdint.h>

struct connect_result {
    const char *error; /* why the host's name gave no address; else null */
    int64_t took_ns;
};

/* As pmNewContext, but libpcp gets an address: it would look the name up under a lock. */
int connect_host(struct connect_result *connected, const char *host);

/*
 * libpcp also holds a lock while it waits for a host to look up metric names. So threads take
 * turns between these two calls, and a request that keeps another thread waiting is interrupted.
 * The second returns false if that may have happened.
 */
void connect_begin_lookup(const struct connect_result *connected);
bool connect_end_lookup(void);

#endif
