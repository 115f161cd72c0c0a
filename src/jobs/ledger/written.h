/* The ids of what one host has written to the spool, in books that are there or have been dropped.
 */
#ifndef JOBS_LEDGER_WRITTEN_H
#define JOBS_LEDGER_WRITTEN_H

#include "jobs/ledger/book.h"

struct written {
    const struct shelf *spool;
    const char *host;
    struct idset ids;
    struct day_read *days;
    int32_t first_day;
    int32_t day_count;
};

/* Makes `ids` cover these days. Those that were read before are looked at again only if `afresh`.
 */
int written_read(struct written *written, int32_t first_day, int32_t last_day, bool afresh);
void written_forget(struct written *written);

/* Keeps the ids of a book that is about to be dropped. */
int written_keep(const struct shelf *spool, const char *book);
/* Lets go of those kept for over a year. */
void written_expire(const struct shelf *spool);

#endif
