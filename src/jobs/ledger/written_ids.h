/* The ids of what one host has written to the spool, in day files that are there or have been
 * dropped.
 */
#ifndef JOBS_LEDGER_WRITTEN_IDS_H
#define JOBS_LEDGER_WRITTEN_IDS_H

#include "jobs/ledger/day_file.h"

struct written_ids {
    const struct directory *spool;
    const char *host;
    struct idset ids;
    struct day_read *days;
    int32_t first_day;
    int32_t day_count;
};

/*
 * Makes `ids` cover these days. Those that were read before are looked at again only if `afresh`.
 */
int written_ids_read(struct written_ids *written, int32_t first_day, int32_t last_day, bool afresh);
void written_ids_forget(struct written_ids *written);

/* Keeps the ids of a day file that is about to be dropped. */
int written_ids_keep(const struct directory *spool, const char *day_file);
/* Deletes those kept for over a year. */
void written_ids_expire(const struct directory *spool);

#endif
