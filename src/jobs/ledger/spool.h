/* Writes one host's records to the local ledger: durably, and each record_id once. */
#ifndef JOBS_LEDGER_SPOOL_H
#define JOBS_LEDGER_SPOOL_H

#include "common/config.h"

#include <jansson.h>

/* Several processes may have the same spool open. */
struct spool;

/*
 * Makes the folder if need be. `config` must outlast the spool. Errors are negative errno values.
 */
int spool_open(const struct record_config *config, const char *host, struct spool **spool);
/* What is neither flushed nor in the reserve is lost. */
void spool_close(struct spool *spool);

/*
 * Queues the records in the spool's reserve, and from now on keeps there what a flush cannot write.
 * Only one process may do so at a time.
 */
void spool_use_reserve(struct spool *spool);

/* Whether the record is waiting or has been written, though its local copy may have gone. */
bool spool_holds(struct spool *spool, const char *record_id, int64_t start_ns);

/*
 * Queues a record that has `record_id`, `start` and `end`, unless the spool holds it. A job's
 * archive must be whole and synced first: once the record is written, the archive is delivered.
 */
void spool_add(struct spool *spool, const json_t *record);

/*
 * Writes and syncs the queue. What cannot be written stays for the next call. When the queue is
 * full, records are dropped, and a mark says how many.
 */
int spool_flush(struct spool *spool);

/* How many records it has written since it was opened. */
uint64_t spool_written_count(const struct spool *spool);

#endif
