/* What writers and readers of the ledger agree on: names and times. */
#ifndef JOBS_LEDGER_LAYOUT_H
#define JOBS_LEDGER_LAYOUT_H

#include "common/clock.h"
#include "jobs/model/run.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

enum { LEDGER_VERSION = 1 };

#define LEDGER_SUFFIX "-jobs.jsonl"
/* In a day's folder. The steps stand apart, since only a report reads them. */
#define SCHEDULER_JOBS_FILE "scheduler.jsonl"
#define SCHEDULER_STEPS_FILE "scheduler-steps.jsonl"
#define IMPORT_STATE_FILE "scheduler.state"
/* What a sweep adds to the name of an archive's file. */
#define ARCHIVE_COMPRESSED ".xz"
/* The reason of a start mark from a recorder that found no checkpoint. */
#define NEW_SPOOL "new_spool"
#define RECORDER_STATE "state/recorder"
#define DAEMON_CHECKPOINT RECORDER_STATE "/checkpoint.jsonl"
/* In the same folder, and followed by "HOST.jsonl". */
#define REPLAY_CHECKPOINT "replay-"

/* A day is counted from 1970-01-01, in UTC. */
static inline int32_t ledger_day_of(int64_t time_ns)
{
    return (int32_t)(time_ns / DAY);
}

/* Each of these strings is the caller's to free. */

/* A job's id or a host's name as one part of a path. */
char *ledger_name(const char *name);
/* ROOT/YYYY/MM/DD; here and below, a null root gives a relative path. */
char *ledger_day_folder(const char *root, int32_t day);
/* ROOT/YYYY/MM/DD/HOST-jobs.jsonl */
char *ledger_file(const char *root, int32_t day, const char *host);
/* ROOT/YYYY/MM/DD/NAME */
char *ledger_day_path(const char *root, int32_t day, const char *name);
/* YYYY/MM/DD/JOB/HOST/START: the base name of an archive, as its record gives it. */
char *ledger_archive(const char *job, const char *host, int64_t start_ns);

/*
 * For a day that has no folder: the file that someone has packed it into, such as
 * ROOT/YYYY/MM/DD.tar.gz, or null.
 */
char *ledger_packed_day(const char *root, int32_t day);
#define LEDGER_PACKED_DAY "it is a day's whole folder, which must be unpacked"

/* The days that have a folder or such a file, ascending. Returns their number, or an error. */
int ledger_days(const char *root, int32_t **days);
int ledger_days_or_message(const char *root, int32_t **days);

/* Of a path that starts with YYYY/MM/DD. */
int32_t ledger_day_of_path(const char *path);

/* Whether a user who types this means the id, which may be null. */
bool ledger_id_matches(const char *id, const char *typed);

/* A run's record, as a new object. The run gets the version and the type. */
json_t *ledger_make_record(struct run *run);
/* A mark, which borrows the texts. It needs run_clear. */
struct run ledger_mark(const char *cluster, const char *host, const char *kind,
                       struct period period);

/* Whether a record that is filed under this day proves that its node was recording then. */
bool ledger_shows_node(const struct run *run, int32_t day);
bool ledger_is_midnight(const struct run *run);
/* Its start or, if that is earlier, when it was submitted. */
int64_t ledger_first_time(const struct run *run);

/* RFC 3339, with any offset. Returns a negative number if it is not that. */
int64_t ledger_parse_time(const char *text, size_t length);
int64_t ledger_record_time(const json_t *record, const char *field);
/* Its end or, while it has none, the time of its figures. Negative if unknown. */
int64_t ledger_record_until(const json_t *record);

#endif
