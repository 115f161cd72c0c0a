/*
 * Compresses the spool's archives with xz, at low priority. A plain file goes only once its copy is
 * durable, and PCP opens an archive with either or both.
 */
#ifndef JOBS_LEDGER_COMPRESSION_H
#define JOBS_LEDGER_COMPRESSION_H

#include "jobs/ledger/delivery.h"

/* The archives of a day file's first `size` bytes, which must be synced. Moves their offset. */
void compress_ended(struct sweep *sweep, const char *day_file, int64_t size,
                    struct delivery_offsets *offsets);
/* The volumes that the recorder has finished with, of the jobs that still run. */
void compress_running(struct sweep *sweep);

#endif
