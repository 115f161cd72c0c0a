/* One host's ledger file of one day. Only whole lines count: a torn last one is yet to be written.
 */
#ifndef JOBS_LEDGER_BOOK_H
#define JOBS_LEDGER_BOOK_H

#include "jobs/ledger/idset.h"
#include "jobs/ledger/shelf.h"

#include <jansson.h>

/* Held while one of the spool's books is changed, and never while the server is touched. */
#define BOOKS_LOCK "state/ledger.lock"
#define BOOKS_PATIENCE_NS (2 * SECOND)

struct line {
    const char *text; /* with its newline */
    size_t length;
    int64_t end; /* the offset after it */
};

/* Returns false to stop before this line. */
typedef bool (*line_visitor)(void *context, const struct line *line);

/* Visits the lines from `*offset` that end by `limit`, and moves `*offset` past them. */
int book_read(const struct shelf *shelf, const char *path, int64_t *offset, int64_t limit,
              line_visitor visit, void *context);
/* From `*offset` to the end. No file is no error. */
int book_read_ids(const struct shelf *shelf, const char *path, int64_t *offset, struct idset *ids);

/* Null if the line is damaged. */
json_t *line_record(const struct line *line);
/* Of its record_id, or for want of one, of its text. */
uint64_t line_hash(const struct line *line);
/* True of the lines that we write for that type, and of no other type's, without parsing. */
bool line_is_plainly_a_step(const struct line *line);
bool line_is_plainly_a_job(const struct line *line);

/* Opens or makes the file, and mends a torn end. Returns the descriptor. */
int book_open(const struct shelf *shelf, const char *path);
/* Appends, syncs and closes. Returns the new size. After a failure some lines may be there. */
int64_t book_finish(const struct shelf *shelf, const char *path, int fd, const struct text *lines);

/* The paths of every book in a tree, oldest first. */
int book_list(const struct shelf *shelf, struct name_list *paths);
/* "state/FOLDER/YYYY-MM-DD-HOST-jobs.jsonl", for what is kept about a book. The caller frees it. */
char *book_state_path(const char *folder, const char *path);

#endif
