/* Reads the files of one day. Any thread may. */
#ifndef JOBS_USAGE_FOLDER_H
#define JOBS_USAGE_FOLDER_H

#include "common/config.h"
#include "jobs/usage/entry.h"
#include "jobs/usage/warnings.h"

struct day_entries {
    int32_t day;
    struct ledger_entry *first; /* and on through `next`, by ledger, file and line */
    struct warnings warnings;
};

/* Fills in all but `day`. */
void folder_read(const struct name_list *ledgers, struct day_entries *entries);

#endif
