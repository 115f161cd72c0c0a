/*
 * A day's file "jobs.index": after a first line "jobs index 1", one "earliest=SECONDS" with the
 * first start of any job, a line for each day file with its name and the ids of its jobs, then
 * "end". Whoever adds to a day file removes it, and any node makes it.
 */
#ifndef JOBS_LEDGER_DAY_INDEX_H
#define JOBS_LEDGER_DAY_INDEX_H

#include "jobs/ledger/directory.h"

/* Does nothing if it is there, or another node is at it. */
void day_index_make(const struct directory *tree, int32_t day);
int day_index_drop(const struct directory *tree, const char *day_file);

/* Adds the paths of the day files that have the job. False if the day has no index. */
bool day_index_find(const char *root, int32_t day, const char *id, struct name_list *day_files);

/* No job that is filed under the day started before this. 0 if there is no index to say. */
int64_t day_index_earliest_start(const char *root, int32_t day);

#endif
