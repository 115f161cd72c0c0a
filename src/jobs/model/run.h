/*
 * A run is one job or step, in one attempt, on one host: a value for each field, known or not.
 * One of a job's GPUs, a mark in the ledger, and the scheduler's record of an attempt or a step
 * have the same form.
 */
#ifndef JOBS_MODEL_RUN_H
#define JOBS_MODEL_RUN_H

#include "common/clock.h"
#include "jobs/model/field.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

union field_value {
    int64_t number;   /* or UNKNOWN */
    const char *text; /* or null */
};

/* All zeros is the empty list. One with no capacity is a view of a part of another. */
struct run_list {
    struct run **items;
    size_t count;
    size_t capacity;
};

struct run {
    enum run_type type;
    uint32_t ledger;  /* which of the ledgers that were given it is from */
    int instance;     /* from the decoder: the number of its instance in PCP */
    bool is_recorded; /* read from a ledger, and not from a pmcd or an archive */
    size_t job;       /* from job_split: which of the jobs with its id it is in */
    int64_t attempt;  /* from job_join: FIELD_ATTEMPT, or what the other runs suggest */
    struct run *next; /* for whoever holds the run */
    field_set owned;  /* the texts that run_free frees */
    json_t *unknown;  /* the members of its record that are no field of ours, or null */
    struct run_list gpus;
    union field_value values[FIELD_COUNT];
};

/* With every field unknown, and `room` more bytes after it for texts that it borrows. */
struct run *run_new(enum run_type type, size_t room) __attribute__((returns_nonnull));
void run_free(struct run *run);
/* The same two for a run that is part of something else. */
void run_init(struct run *run, enum run_type type);
void run_clear(struct run *run);
/* A copy that borrows its texts, and has no GPUs and no unknown members. */
struct run run_view(const struct run *run);

/* Starts loading a run from the ledger, with the texts after it, into the processor's cache. */
static inline void run_prefetch(const struct run *run)
{
    enum { LINE_BYTES = 64, TEXT_BYTES = 128 };
    for (size_t at = 0; at < sizeof *run + TEXT_BYTES; at += LINE_BYTES)
        __builtin_prefetch((const char *)run + at);
}

static inline int64_t run_number(const struct run *run, enum field field)
{
    return run->values[field].number;
}

static inline const char *run_text(const struct run *run, enum field field)
{
    return run->values[field].text;
}

static inline bool run_has(const struct run *run, enum field field)
{
    return field_is_text(field) ? run_text(run, field) != NULL : run_number(run, field) != UNKNOWN;
}

static inline bool run_text_is(const struct run *run, enum field field, const char *text)
{
    return run_text(run, field) != NULL && strcmp(run_text(run, field), text) == 0;
}

static inline void run_set_number(struct run *run, enum field field, int64_t number)
{
    run->values[field].number = number >= 0 ? number : UNKNOWN;
}

/* Copies the text. Null makes the field unknown. */
void run_set_text(struct run *run, enum field field, const char *text);
/* The text must outlive its use in the run. */
void run_borrow_text(struct run *run, enum field field, const char *text);
/* Does nothing if `from` lacks the field. */
void run_copy_field(struct run *run, const struct run *from, enum field field);
/* Copies those of the fields that the run lacks. */
void run_fill_in(struct run *run, const struct run *from, field_set wanted);
/* Takes what no ledger holds from another copy of the run, unless it has that already. */
void run_take_details(struct run *run, struct run *from);

static inline int64_t run_start(const struct run *run)
{
    return run_number(run, FIELD_START);
}

/* Its end or, while it has none, the time of its figures. */
static inline int64_t run_until(const struct run *run)
{
    return run_number(run, run_number(run, FIELD_END) != UNKNOWN ? FIELD_END : FIELD_TIME);
}

/* Suspended or not. */
static inline bool run_is_running(const struct run *run)
{
    return run_text_is(run, FIELD_STATE, "running") || run_text_is(run, FIELD_STATE, "suspended");
}

static inline bool run_is_step(const struct run *run)
{
    return run->type == RUN_STEP || run->type == RUN_SCHEDULER_STEP;
}

static inline bool run_is_schedulers(const struct run *run)
{
    return run->type == RUN_SCHEDULER_JOB || run->type == RUN_SCHEDULER_STEP;
}

/* A job that is pending, or was cancelled then, has a record that starts when it ends. */
static inline bool run_has_started(const struct run *run)
{
    return run->type != RUN_SCHEDULER_JOB || run_text(run, FIELD_NODE_LIST) != NULL;
}

/* From its start until run_until, less its suspension, as Slurm counts it. UNKNOWN if that is. */
int64_t run_elapsed_ns(const struct run *run);

/* These are not a number if they are unknown, so that every comparison with them is false. */

static inline double run_real(const struct run *run, enum field field)
{
    return run != NULL && run_number(run, field) != UNKNOWN ? (double)run_number(run, field) : NAN;
}

double run_quotient(const struct run *run, enum field dividend, enum field divisor);
double period_seconds(struct period period);
double run_elapsed_s(const struct run *run);
/* What it could use at speed: the limit, or a memory.high below that. */
double run_memory_allowed(const struct run *run);
/* A limit that would have been enough. */
double run_memory_sufficient(const struct run *run);
/* Whether it had an OOM kill and reached its own limit. The kill may be at another limit. */
bool run_ran_out_of_memory(const struct run *run);
/* The needed peak over the limit, and 1 if it ran out. */
double run_memory_efficiency(const struct run *run);

/* Whether the list is empty, or has the run's text. */
bool run_is_among(const struct run *run, enum field field, const struct name_list *texts);
/* Whether the list is empty, or has the name or the uid; and the same for the run's owner. */
bool users_include(const struct name_list *users, const char *name, int64_t uid);
bool run_is_owned_by(const struct run *run, const struct name_list *users);

/* A run of no length is in the period that holds its instant. */
bool run_overlaps(const struct run *run, struct period period);

/* `step` is null for a job. For a mark, `job` is its kind. The caller frees it. */
char *run_make_record_id(const char *host, const char *job, const char *step, int64_t start_ns);
/* Gives a run that has no record id the one that the recorder would. */
void run_ensure_record_id(struct run *run);

/* Reads one pair of a text in UNIT_PER_CPU. False at its end, or where it is malformed. */
bool per_cpu_next(const char **cursor, uint32_t *cpu, uint64_t *used_ns);

/* As in the field `type`. */
const char *run_type_name(enum run_type type);

/* Sets the field under its name in a JSON object, if it is known. */
void run_set_member(json_t *object, const struct run *run, enum field field);
/* Those of the wanted fields that are known and in the run's scope, then its unknown members. */
json_t *run_to_json(const struct run *run, field_set wanted) __attribute__((returns_nonnull));

void run_list_add(struct run_list *list, struct run *run);
/* Moves all of `from` to the end of `list`. */
void run_list_move(struct run_list *list, struct run_list *from);
void run_list_sort(struct run_list list, int (*compare)(const struct run *, const struct run *));
/* A view of the runs from `first` on that are equal to it. */
struct run_list run_list_group(struct run_list list, size_t first,
                               int (*compare)(const struct run *, const struct run *));
/* The first run with the highest value, or null if none has one; and that value, or UNKNOWN. */
const struct run *run_list_highest(struct run_list list, enum field field);
int64_t run_list_maximum(struct run_list list, enum field field);
/* Likewise by any measure: the highest if `sign` is 1, and the lowest if it is -1. */
const struct run *run_list_best(struct run_list list, double (*measure)(const struct run *),
                                double sign);
/* The least exact of their sources, or null. */
const char *run_list_cpus_source(struct run_list list);
/* From the first start to the last end. Either may be UNKNOWN. */
struct period run_list_extent(struct run_list list);
/* Frees the runs too. */
void run_list_free(struct run_list *list);

/* With runs of digits as numbers. An unknown text comes first. */
int run_compare_text(const struct run *one, const struct run *other, enum field field);
/* Whether the values are equal, or either is unknown: a node may not know a job's owner, say. */
bool run_may_agree(const struct run *one, const struct run *other, enum field field);

#endif
