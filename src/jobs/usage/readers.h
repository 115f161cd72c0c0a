/* Threads that read days ahead, and hand them over in the order asked for. */
#ifndef JOBS_USAGE_READERS_H
#define JOBS_USAGE_READERS_H

#include "jobs/usage/folder.h"

struct readers;

/* The arguments must outlast the readers. */
struct readers *readers_start(const struct name_list *ledgers, const int32_t *days, size_t count);
/* Call it once for each day. The caller frees the entries and the warnings. */
struct day_entries readers_next(struct readers *readers);
void readers_finish(struct readers *readers);

#endif
