/* Tells the central folder from the empty mount point beneath it. */
#ifndef JOBS_LEDGER_CENTRAL_H
#define JOBS_LEDGER_CENTRAL_H

#include "jobs/ledger/round.h"

/* Opens `round->central` and sets `round->mount`, or gives the round a fault. */
void central_open(struct round *round);

#endif
