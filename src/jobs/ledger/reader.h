/* Reads the ledger's records into runs. Each thread needs a reader of its own. */
#ifndef JOBS_LEDGER_READER_H
#define JOBS_LEDGER_READER_H

#include "common/text.h"
#include "jobs/ledger/warnings.h"
#include "jobs/model/run.h"

struct record_filter {
    unsigned types; /* OF_JOB and the like */
    /* Only those that run_has_id. Lines that cannot have it are not even checked. */
    const char *id;
    bool by_own_id;     /* and not by the id of a member or a whole */
    bool keeps_unknown; /* the members of a job's record that are no field of ours */
    bool is_lenient;    /* gives what it can of a record that is wrong */
    /* If not null, lines that plainly name another owner than these names and uids are skipped. */
    const struct name_list *users;
    /* If not null, it gets each run with its line, newline and all, and no list gets the run. */
    void (*visit_line)(const struct run *run, const char *line, size_t length, void *context);
    void *context;
};

/* Damaged lines and unreadable files go to `warnings`, which must outlive the reader. */
struct ledger_reader *ledger_reader_new(struct record_filter filter, struct warnings *warnings);
void ledger_reader_free(struct ledger_reader *reader);

/* Adds the paths of a day's files that can be read, and warns of those that cannot. */
void ledger_list_day(struct warnings *warnings, const char *root, int32_t day,
                     struct name_list *paths);

/* These append to `runs`, with `ledger` in each. A run has its start and end, and its job or mark.
 */

/* A name that was listed and cannot be found is a broken link, and gets a warning. */
void ledger_read_listed(struct ledger_reader *reader, const char *path, uint32_t ledger,
                        struct run_list *runs);
/* The plain file and its compressed forms. Here and below, what does not exist is empty. */
void ledger_read_file(struct ledger_reader *reader, const char *path, uint32_t ledger,
                      struct run_list *runs);
/* A file that an index names, or else whatever it has been compressed or unpacked into since. */
void ledger_read_indexed(struct ledger_reader *reader, const char *path, uint32_t ledger,
                         struct run_list *runs);
void ledger_read_day(struct ledger_reader *reader, const char *root, int32_t day, uint32_t ledger,
                     struct run_list *runs);

/*
 * Reads one line, which ends with a newline before `limit` and is padded for the scanner, and
 * returns the next. Gives a run, or appends what is wrong to `error`, or does neither.
 */
const char *ledger_read_line(struct ledger_reader *reader, const char *line, const char *limit,
                             struct run **run, struct text *error);

/* By its own id, its id as a member, or the id of the whole. Any run has a null id. */
bool run_has_id(const struct run *run, const char *typed);
bool run_has_own_id(const struct run *run, const char *typed);

#endif
