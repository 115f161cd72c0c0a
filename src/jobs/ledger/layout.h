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
#define DAEMON_CHECKPOINT "state/recorder/checkpoint.jsonl"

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

/* The days that have a folder, ascending. Returns their number, or a negative errno value. */
int ledger_days(const char *root, int32_t **days);
int ledger_days_or_message(const char *root, int32_t **days);

/* Whether a user who types this means the id, which may be null. */
bool ledger_id_matches(const char *id, const char *typed);

/* A run's record, as a new object. The run gets the version and the type. */
json_t *ledger_make_record(struct run *run);
/* A mark, which borrows the texts. It needs run_clear. */
struct run ledger_mark(const char *cluster, const char *host, const char *kind,
                       struct period period);

/* RFC 3339, with any offset. Returns a negative number if it is not that. */
int64_t ledger_parse_time(const char *text, size_t length);
int64_t ledger_record_time(const json_t *record, const char *field);
/* Its end or, while it has none, the time of its figures. Negative if unknown. */
int64_t ledger_record_until(const json_t *record);

#endif
