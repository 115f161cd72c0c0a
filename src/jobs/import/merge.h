/*
 * Adds records to one of the scheduler's files, each in place of any that has its id. The file is
 * replaced whole, so a reader or a crash finds it as it was or as it will be.
 */
#ifndef JOBS_IMPORT_MERGE_H
#define JOBS_IMPORT_MERGE_H

#include "jobs/ledger/day_file.h"
#include "jobs/model/run.h"

struct merge {
    const struct directory *tree;
    char *path;
    struct idset old_lines; /* by their text */
    struct idset new_ids;
    struct text unwritten;
    int draft_fd; /* negative until there is something to write */
    int status;   /* the first error, as a negative errno value */
};

void merge_begin(struct merge *merge, const struct directory *tree, int32_t day, const char *name);
/* Returns whether the record is new, or has changed. */
bool merge_add(struct merge *merge, struct run *run);
/* Leaves the file alone if nothing was new. Returns `status`. */
int merge_commit(struct merge *merge);
/* Drops what was not committed. */
void merge_free(struct merge *merge);

#endif
