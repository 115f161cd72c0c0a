/*
 * Runs sweeps in a child process, so that a file server that hangs holds up nothing else. The
 * child is this program again, as "record --sweep [--config FILE]", which must call sweep_run.
 */
#ifndef JOBS_LEDGER_SWEEPER_H
#define JOBS_LEDGER_SWEEPER_H

#include "common/config.h"

struct sweeper;

/* `config_path` is null for the site's file. Both must outlast the sweeper. */
struct sweeper *sweeper_new(const struct record_config *config, const char *config_path,
                            const char *host);
/* Gives a last sweep two seconds. */
void sweeper_free(struct sweeper *sweeper);

/* Starts a sweep if one is due. Never waits. Call it again by the monotonic time returned. */
int64_t sweeper_tend(struct sweeper *sweeper);

/* The time from `now_ns` to this host's next turn. Hosts' turns are spread over the period. */
int64_t sweeper_wait_ns(const char *host, int64_t period_ns, int64_t now_ns);

#endif
