/* The files of the archive that a record names. */
#ifndef JOBS_LEDGER_ARCHIVES_H
#define JOBS_LEDGER_ARCHIVES_H

#include "jobs/ledger/round.h"

#include <jansson.h>

/* Each is true if there is nothing left to do, as for a record without an archive. */
bool archive_deliver(struct round *round, const json_t *record);
bool archive_remove(struct round *round, const struct shelf *shelf, const json_t *record);

#endif
