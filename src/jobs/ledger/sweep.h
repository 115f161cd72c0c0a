/*
 * A sweep compresses and delivers what the spool holds, of any host. It deletes what has been kept
 * long enough and, if the disk is low, the oldest archives.
 */
#ifndef JOBS_LEDGER_SWEEP_H
#define JOBS_LEDGER_SWEEP_H

#include "common/config.h"

/* Can block for ever on the server. False, after a message, if anything is left undelivered. */
bool sweep_run(const struct record_config *config);

struct sweeper;

/* `config_path` is null for the site's file. Both must outlast the sweeper. */
struct sweeper *sweeper_new(const struct record_config *config, const char *config_path,
                            const char *host);
/* Gives a last sweep two seconds. */
void sweeper_free(struct sweeper *sweeper);

/*
 * Starts a sweep if one is due, or the spool's disk is low. Never waits. Call it again after each
 * sample, and by the monotonic time returned.
 */
int64_t sweeper_poll(struct sweeper *sweeper);

/* The time from `now_ns` to this host's next turn. Hosts' turns are spread over the period. */
int64_t sweeper_wait_ns(const char *host, int64_t period_ns, int64_t now_ns);

#endif
