/* One pass over ledgers, newest day first, which gives every job that can have run in a period. */
#ifndef JOBS_LEDGER_SCAN_H
#define JOBS_LEDGER_SCAN_H

#include "common/config.h"
#include "jobs/ledger/warnings.h"
#include "jobs/model/job.h"

struct ledger_scan {
    const struct name_list *ledgers;
    struct period period;
    /*
     * Sees each job's record and each mark as it is read, before any join. It may change them, or
     * be null. Outside the period it sees each node's newest record and midnight, its records next
     * before and after the period, and every later mark but a midnight.
     */
    void (*visit_record)(struct run *run, int32_t day, void *context);
    void (*visit_job)(const struct job *job, void *context);
    void *context;
    struct warnings *warnings;
    /* These may be left out. */
    const struct name_list *users; /* other users' jobs may be passed over */
    struct run_list more;          /* runs from elsewhere, which the scan takes over */

    int32_t *days; /* newest first */
    size_t day_count;
};

/* Fills in the days. False, after a message, if a ledger cannot be listed. */
bool ledger_scan_list_days(struct ledger_scan *scan);
/* Then reads them, and frees their list. On a terminal, standard error shows how far it is. */
void ledger_scan_run(struct ledger_scan *scan);

#endif
