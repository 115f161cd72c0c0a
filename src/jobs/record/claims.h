/*
 * Says which process may write a job's archive: the daemon, or a "record -a" beside it. Each claim
 * is a lock on one byte of a file, so it costs no descriptor and ends with its process.
 */
#ifndef JOBS_RECORD_CLAIMS_H
#define JOBS_RECORD_CLAIMS_H

#include "jobs/ledger/shelf.h"

/* Returns a descriptor, or a negative errno value. */
int claims_open(const struct shelf *spool);
/* False if another process has it. */
bool claims_take(int fd, const char *name);
void claims_drop(int fd, const char *name);

#endif
