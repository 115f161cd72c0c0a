/* One sweep under way: its two trees, its watchdog, and the first thing that went wrong. */
#ifndef JOBS_LEDGER_ROUND_H
#define JOBS_LEDGER_ROUND_H

#include "jobs/ledger/shelf.h"

struct round {
    const struct record_config *config;
    struct shelf spool;
    struct shelf central; /* its descriptor is negative while it is not to be had */
    uint64_t mount;
    int64_t now_ns;
    char *fault;
};

/* How long a sweep may get nowhere before it is given up. */
int64_t round_patience_ns(const struct record_config *config);
/* Puts off the alarm, which is fatal: a wait for an NFS server ends for no lesser signal. */
void round_progress(const struct round *round);

/* Keeps the first fault, and frees any other. */
void round_fail(struct round *round, char *fault);
/* Whether `status` is no error. Otherwise the fault is "cannot VERB PATH: cause". */
bool round_check(struct round *round, int64_t status, const char *verb, const struct shelf *shelf,
                 const char *path);

/* Whether something that ended then has been kept for long enough. */
bool round_has_outlived(const struct round *round, int64_t end_ns, int64_t keep_ns);

#endif
