/* A job or a step, from the sample that first has it until its record is written and it goes. */
#ifndef JOBS_RECORD_TRACKED_RUN_H
#define JOBS_RECORD_TRACKED_RUN_H

#include "jobs/ledger/spool.h"
#include "jobs/record/catalog.h"

#include <sys/param.h>
#include <sys/queue.h>

/* One value in the sample being taken. */
struct reading {
    int64_t time_ns;
    const struct metric *metric;
    struct instance *instance; /* null if the metric has one value */
    const pmValue *value;      /* null for 0 */
    bool in_block;
};

struct readings {
    struct reading *items;
    size_t count;
    size_t capacity;
};

struct ending {
    int64_t time_ns;
    const char *reason;
};

TAILQ_HEAD(tracked_runs, tracked_run);

struct tracked_run {
    struct run run;            /* as the metrics give it: decoder_finish_job has not seen it */
    struct tracked_run *job;   /* null for a job */
    struct tracked_runs steps; /* of a job */
    struct instance *instance; /* null while the source does not list it */
    size_t part_count;         /* other instances that point to it */
    char *record_id;           /* null until its id and start are known */
    char *sluid;               /* null unless its record id has that, for want of the number */

    int64_t seen_ns;
    int64_t end_seen_ns;   /* when its end was first reported, or 0 */
    int64_t missing_ns;    /* since when it has not been listed, or 0 */
    int64_t occupied_ns;   /* when it was last seen with a process, or began a step, or 0 */
    int64_t stale_ns;      /* when it was first seen stale after that, or 0 */
    int64_t last_stale_ns; /* when it was last seen stale, or 0 */
    int64_t late_cpu_ns;   /* when its CPU time first came, if its archive began without; or 0 */
    const char *end_reason;
    struct run *recorded; /* null unless it got a record while its cgroup was left behind */
    bool ended_unseen;    /* while no agent ran, so the agent lists it with no figures */
    bool figures_are_final;
    bool is_redated; /* the agent gives another start than the one in its record id */
    bool done;       /* its record is written, or is left to another process */

    struct readings readings;
    field_set fields_taken; /* a bit for each that the sample has */
    field_set fields_new;   /* likewise, of those that no sample had before */
    const pmValueSet *last_set;

    struct job_archive *job_archive; /* of a job whose archive this process may write */
    bool is_foreign;                 /* another process has it */
    bool in_archive;
    bool end_in_archive;
    bool settings_due;
    uint64_t settings_hash; /* of its discrete values, as they were last written */

    TAILQ_ENTRY(tracked_run) link;
};

/* Appends a step to `job`, or without that a job to `jobs`. */
struct tracked_run *tracked_append(struct tracked_runs *jobs, struct tracked_run *job);
void tracked_free(struct tracked_runs *jobs, struct tracked_run *tracked);

/* Visits a job and then its steps. Null after the last. */
static inline struct tracked_run *tracked_next(const struct tracked_run *tracked)
{
    return tracked->job == NULL ? TAILQ_FIRST(&tracked->steps) : TAILQ_NEXT(tracked, link);
}

static inline bool tracked_is_open(const struct tracked_run *tracked)
{
    return tracked->record_id != NULL && !tracked->done;
}

static inline bool tracked_has_ended(const struct tracked_run *tracked)
{
    return tracked->end_seen_ns != 0;
}

/* It has its record, and is still watched, since the scheduler may use its cgroup again. */
static inline bool tracked_is_left_behind(const struct tracked_run *tracked)
{
    return tracked->record_id != NULL && tracked->done && tracked->recorded != NULL &&
           tracked->end_reason == NULL && !tracked_has_ended(tracked);
}

/* A redated run is kept after its record: listed afresh, it would get a second one. */
static inline bool tracked_is_kept(const struct tracked_run *tracked)
{
    return tracked_is_open(tracked) || tracked_is_left_behind(tracked) ||
           (tracked->record_id != NULL && tracked->is_redated && tracked_has_ended(tracked));
}

/* Whether values that were fetched at this time are its last. */
static inline bool tracked_is_final_at(const struct tracked_run *tracked, int64_t time_ns)
{
    return tracked_has_ended(tracked) &&
           time_ns >= MIN(run_number(&tracked->run, FIELD_END), tracked->end_seen_ns);
}

/* Keeps its figures as they are now, so that a later record can leave them out. */
void tracked_keep_recorded(struct tracked_run *tracked);

/* Makes it done if the spool has its record already. */
void tracked_look_for_record(struct tracked_run *tracked, struct spool *spool);

/* The id that the record of a job or step would get now. The caller frees it. */
char *tracked_make_record_id(const struct tracked_run *tracked, const char *host);
/* Notes whether the job's id, from which its record id has just been made, is a SLUID. */
void tracked_note_sluid(struct tracked_run *job);
/* For a job with a `sluid` whose id is now its number: gives it and its steps new record ids. */
void tracked_take_number(struct tracked_run *job, const char *host);
/* Its ledger record. `cluster` is null for the job's own, and `archive` if there is none. */
json_t *tracked_make_record(const struct tracked_run *tracked, const char *cluster,
                            const char *host, struct ending ending, const char *archive);

void readings_add(struct readings *readings, struct reading reading);
void readings_free(struct readings *readings);

#endif
