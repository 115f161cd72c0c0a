/*
 * Chooses the files that a scan reads, so that it gives the same answer as if it read them all.
 * Outside the period those are the files with a record of one of its jobs, and for each node the
 * ones that say when it was last heard of. docs/internals/storage.md has the rules.
 */
#ifndef JOBS_LEDGER_SCAN_PLAN_H
#define JOBS_LEDGER_SCAN_PLAN_H

#include "jobs/ledger/reader.h"
#include "jobs/ledger/scan.h"

struct scan_plan;

struct scan_plan *scan_plan_new(const struct ledger_scan *scan);
void scan_plan_free(struct scan_plan *plan);

/*
 * Plans one more day at least, and returns how many of the scan's days are now planned. Every run
 * of those that were planned before must have been noted.
 */
size_t scan_plan_extend(struct scan_plan *plan);
/* `day` is the one that the run is filed under, or INT32_MAX for one from elsewhere. */
void scan_plan_note(struct scan_plan *plan, const struct run *run, int32_t day);

/* Reads a day that is planned, once. Any thread may. */
void scan_plan_read(struct scan_plan *plan, size_t position, struct ledger_reader *reader,
                    struct run_list *runs);

#endif
