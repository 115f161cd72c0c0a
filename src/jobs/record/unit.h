/* A job or a step, from the sample that first has it until its record is written and it goes. */
#ifndef JOBS_RECORD_UNIT_H
#define JOBS_RECORD_UNIT_H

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

TAILQ_HEAD(units, unit);

struct unit {
    struct facts facts;
    struct unit *job;          /* null for a job */
    struct units steps;        /* of a job */
    struct instance *instance; /* null while the source does not list it */
    size_t part_count;         /* other instances that point to it */
    char *record_id;           /* null until its id and start are known */

    int64_t seen_ns;
    int64_t end_seen_ns; /* when its end was first reported, or 0 */
    int64_t missing_ns;  /* since when it has not been listed, or 0 */
    int64_t occupied_ns; /* when a job was last seen with a process or began a step, or 0 */
    int64_t stale_ns;    /* when it was first seen stale after that, or 0 */
    const char *end_reason;
    bool figures_are_final;
    bool is_redated; /* the agent gives another start than the one in its record id */
    bool done;       /* its record is written, or is left to another process */

    struct readings readings;
    uint64_t facts_taken; /* a bit for each that the sample has */
    uint64_t facts_new;   /* likewise, of those that no sample had before */
    const pmValueSet *last_set;

    struct job_archive *job_archive; /* of a job whose archive this process may write */
    bool is_foreign;                 /* another process has it */
    bool in_archive;
    bool end_in_archive;
    bool settings_due;
    uint64_t settings_hash; /* of its discrete values, as they were last written */

    TAILQ_ENTRY(unit) link;
};

/* Appends a step to `job`, or without that a job to `jobs`. */
struct unit *unit_append(struct units *jobs, struct unit *job);
void unit_free(struct units *jobs, struct unit *unit);

/* Visits a job and then its steps. Null after the last. */
static inline struct unit *unit_next(const struct unit *unit)
{
    return unit->job == NULL ? TAILQ_FIRST(&unit->steps) : TAILQ_NEXT(unit, link);
}

static inline bool unit_is_open(const struct unit *unit)
{
    return unit->record_id != NULL && !unit->done;
}

static inline bool unit_has_ended(const struct unit *unit)
{
    return unit->end_seen_ns != 0;
}

/* A redated unit is kept after its record: listed afresh, it would get a second one. */
static inline bool unit_is_kept(const struct unit *unit)
{
    return unit_is_open(unit) ||
           (unit->record_id != NULL && unit->is_redated && unit_has_ended(unit));
}

/* Whether values that were fetched at this time are its last. */
static inline bool unit_is_final_at(const struct unit *unit, int64_t time_ns)
{
    return unit_has_ended(unit) && time_ns >= MIN(unit->facts.numbers[FACT_END], unit->end_seen_ns);
}

void readings_add(struct readings *readings, struct reading reading);
void readings_free(struct readings *readings);

#endif
