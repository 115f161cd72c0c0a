/* Starts the recorder's sweeps, each in a child process. */
#ifndef JOBS_LEDGER_SWEEPER_H
#define JOBS_LEDGER_SWEEPER_H

#include "common/config.h"

#define SPOOL_IN_MEMORY "is in memory, so "
#define SPOOL_IS_DELIVERED "records are delivered at once; a crash loses the jobs that run then"
#define SPOOL_IS_ONLY_COPY "a reboot loses the ledger and every archive"

struct sweeper;

/* `config_path` is null for the site's file. Both must outlast the sweeper. */
struct sweeper *sweeper_new(const struct record_config *config, const char *config_path,
                            const char *host);
/* Gives a last sweep two seconds. */
void sweeper_free(struct sweeper *sweeper);

/*
 * Starts a sweep if one is due, or the spool's disk is low. Never waits. Call it again after each
 * sample, and by the monotonic time returned. `written` counts the spool's records: from a spool in
 * memory, new ones are delivered at once.
 */
int64_t sweeper_poll(struct sweeper *sweeper, uint64_t written);

/* The time from `now_ns` to this host's next turn. Hosts' turns are spread over the period. */
int64_t sweeper_wait_ns(const char *host, int64_t period_ns, int64_t now_ns);

#endif
