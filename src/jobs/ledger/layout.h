/* What writers and readers of the ledger agree on: names, times, and what makes records one job. */
#ifndef JOBS_LEDGER_LAYOUT_H
#define JOBS_LEDGER_LAYOUT_H

#include "common/clock.h"

#include <jansson.h>
#include <stddef.h>

enum { LEDGER_VERSION = 1 };

#define LEDGER_SUFFIX "-jobs.jsonl"
/* The longest that a requeued job is taken to wait for its next attempt. */
#define LONGEST_REQUEUE_NS (30 * DAY)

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
/* YYYY/MM/DD/JOB/HOST/START: the base name of an archive, as its record gives it. */
char *ledger_archive(const char *job, const char *host, int64_t start_ns);
/* `step` is null for a job. For a mark, `job` is its kind. */
char *ledger_record_id(const char *host, const char *job, const char *step, int64_t start_ns);

/* The days that have a folder, ascending. Returns their number, or a negative errno value. */
int ledger_days(const char *root, int32_t **days);

/* RFC 3339, with any offset. Returns a negative number if it is not that. */
int64_t ledger_parse_time(const char *text, size_t length);
int64_t ledger_record_time(const json_t *record, const char *field);
/* Its end or, while it has none, the time of its figures. Negative if unknown. */
int64_t ledger_record_until(const json_t *record);

/*
 * Whether two runs that agree in cluster, id and uid are one job, and not strangers with a wrapped
 * id. The gap is from the end of one to the start of the other. An unknown attempt is 0 or less.
 */
bool ledger_same_job(int64_t gap_ns, int64_t earlier_attempt, int64_t later_attempt);

#endif
