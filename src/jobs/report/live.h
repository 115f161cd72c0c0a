/* Finds the runs that are not in the ledger yet. */
#ifndef JOBS_REPORT_LIVE_H
#define JOBS_REPORT_LIVE_H

#include "jobs/report/find.h"

/* Each run's `archive` is where the recorder would put it, which may be out of reach. */
void live_ask_hosts(const struct quest *quest, struct runs *runs, json_t *problems);

/* From the local pmcd or, if that does not answer, from the archives that grow in the spool. */
void live_ask_this_node(const struct quest *quest, struct runs *runs);

#endif
