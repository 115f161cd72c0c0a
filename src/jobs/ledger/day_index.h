/*
 * A day's file "jobs.index": after a first line "jobs index 1", one "earliest=SECONDS" with the
 * first start of any job, a line for each day file, then "end". A file's line has its name, the ids
 * of its jobs, and its facts: "@SECONDS" and letters, as in struct indexed_file. Whoever adds to a
 * day file removes the index, and any node makes it.
 */
#ifndef JOBS_LEDGER_DAY_INDEX_H
#define JOBS_LEDGER_DAY_INDEX_H

#include "jobs/ledger/directory.h"

/* Does nothing if it is there, or another node is at it. */
void day_index_make(const struct directory *tree, int32_t day);
int day_index_drop(const struct directory *tree, const char *day_file);
bool day_index_exists(const char *root, int32_t day);

/* Adds the paths of the day files that have the job. False if the day has no index. */
bool day_index_find(const char *root, int32_t day, const char *id, struct name_list *day_files);

struct indexed_file {
    const char *name;
    const uint64_t *ids; /* idset_hash of each, as ledger_name gives it */
    size_t id_count;
    bool has_ids; /* version 0.1.0 does not index the scheduler's file */

    bool has_facts;      /* nor does it write the rest, which are then 0 */
    int64_t earliest_ns; /* the first time that any record speaks of */
    bool has_node;       /* "n": a record that ledger_shows_node */
    bool has_midnight;   /* "m": such a mark among them */
    bool is_unusual;     /* "x": any other mark, a damaged line, or a record that is misplaced */
};

typedef void (*indexed_file_visitor)(void *context, const struct indexed_file *file);

/* False, with nothing visited, if the day has no index. */
bool day_index_visit(const char *root, int32_t day, indexed_file_visitor visit, void *context);

#endif
