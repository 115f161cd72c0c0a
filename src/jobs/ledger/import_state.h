/* A day's file "scheduler.state": how far the scheduler's records of that day have been imported.
 */
#ifndef JOBS_LEDGER_IMPORT_STATE_H
#define JOBS_LEDGER_IMPORT_STATE_H

#include "jobs/ledger/directory.h"

/* All zeros is a day that was never imported. */
struct import_state {
    int64_t asked_ns;   /* what had ended by then is there, unless the database had it late */
    int64_t changed_ns; /* when there last was news */
    bool is_final;      /* the day need not be asked for again */
};

struct import_state import_state_read(const char *root, int32_t day);
int import_state_write(const struct directory *tree, int32_t day, struct import_state state);

/* The first and the last day that have been imported, or -1. */
int32_t import_first_day(const char *root);
int32_t import_last_day(const char *root);

#endif
