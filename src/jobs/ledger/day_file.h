/*
 * One host's ledger file of one day. Only whole lines count: a torn last one is yet to be written.
 */
#ifndef JOBS_LEDGER_DAY_FILE_H
#define JOBS_LEDGER_DAY_FILE_H

#include "jobs/ledger/directory.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A set of record ids, by their 64-bit hashes. All zeros is the empty set. */

struct idset {
    uint64_t *slots;
    size_t capacity;
    size_t count;
};

/* Never 0. Stored in the spool, so it must never change. */
uint64_t idset_hash(const char *record_id);

bool idset_has(const struct idset *set, uint64_t hash);
/* False if it was there already. */
bool idset_add(struct idset *set, uint64_t hash);
void idset_free(struct idset *set);

/* Held while one of the spool's day files is changed, and never while the server is touched. */
#define DAY_FILES_LOCK "state/ledger.lock"
#define DAY_FILES_LOCK_TIMEOUT_NS (2 * SECOND)

struct ledger_line {
    const char *text; /* with its newline */
    size_t length;
    int64_t end; /* the offset after it */
};

/* Returns false to stop before this line. */
typedef bool (*line_visitor)(void *context, const struct ledger_line *line);

/*
 * Visits the lines from `*offset` that end by `limit`, and moves `*offset` past them. A compressed
 * file has no offsets within it: all its lines end at 1, and only after the last is `*offset`
 * moved, to the file's size.
 */
int day_file_read(const struct directory *directory, const char *path, int64_t *offset,
                  int64_t limit, line_visitor visit, void *context);
/* From `*offset` to the end. No file is no error. */
int day_file_read_ids(const struct directory *directory, const char *path, int64_t *offset,
                      struct idset *ids);

/* With its newline. The caller frees it. */
char *ledger_line_of(const json_t *record);
/* Null if the line is damaged. */
json_t *ledger_line_parse(const struct ledger_line *line);
/* Of its record_id, or for want of one, of its text. */
uint64_t ledger_line_hash(const struct ledger_line *line);
/* True of the lines that we write for that type, and of no other type's, without parsing. */
bool ledger_line_is_step(const struct ledger_line *line);

/* Opens or makes the file, and repairs a torn end. Returns the descriptor. */
int day_file_open(const struct directory *directory, const char *path);
/* Appends, syncs and closes. Returns the new size. After a failure some lines may be there. */
int64_t day_file_finish(const struct directory *directory, const char *path, int fd,
                        const struct text *lines);
/* The same, for a file whose name is known to be durable. */
int64_t day_file_append(int fd, const struct text *lines);

/* The paths of every day file in a tree, compressed or not, oldest first. */
int day_file_list(const struct directory *directory, struct name_list *paths);
int day_file_list_day(const struct directory *directory, int32_t day, struct name_list *paths);
/*
 * "state/FOLDER/YYYY-MM-DD-HOST-jobs.jsonl", for what is kept about a day file. The caller frees
 * it.
 */
char *day_file_state_path(const char *folder, const char *path);

#endif
