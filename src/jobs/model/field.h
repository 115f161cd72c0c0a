/* The fields of a run, and what each means. The rows are in field_table.h. */
#ifndef JOBS_MODEL_FIELD_H
#define JOBS_MODEL_FIELD_H

#include "jobs/model/units.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No number is negative. */
#define UNKNOWN INT64_C(-1)

enum field {
#define FIELD(id, ...) FIELD_##id,
#include "jobs/model/field_table.h"
#undef FIELD
    FIELD_COUNT,
    /* The figures, which can be added up, are one range of rows. */
    FIRST_FIGURE = FIELD_CPUS_ALLOCATED,
    END_OF_FIGURES = FIELD_FS_COMPLETE,
    FIGURE_COUNT = END_OF_FIGURES - FIRST_FIGURE,
    /* No field from here on is in a ledger record. */
    END_OF_RECORD = FIELD_STATE,
};

enum run_type {
    RUN_JOB,
    RUN_STEP,
    RUN_GPU,
    RUN_MARK,
    /* The scheduler's own account of an attempt or a step, for all its nodes together. */
    RUN_SCHEDULER_JOB,
    RUN_SCHEDULER_STEP,
    RUN_TYPE_COUNT
};

/* The types of run that can have a field. */
enum {
    OF_JOB = 1 << RUN_JOB,
    OF_STEP = 1 << RUN_STEP,
    OF_GPU = 1 << RUN_GPU,
    OF_MARK = 1 << RUN_MARK,
    OF_SCHEDULER_JOB = 1 << RUN_SCHEDULER_JOB,
    OF_SCHEDULER_STEP = 1 << RUN_SCHEDULER_STEP,
    OF_JOB_AND_STEP = OF_JOB | OF_STEP,
    OF_SCHEDULER = OF_SCHEDULER_JOB | OF_SCHEDULER_STEP,
    OF_ANY_JOB = OF_JOB | OF_SCHEDULER_JOB,
    OF_ANY_STEP = OF_STEP | OF_SCHEDULER_STEP,
    OF_ANY_RECORD = OF_ANY_JOB | OF_ANY_STEP | OF_MARK,
};

/* Where a field's values can be had. */
enum field_use {
    USE_LEDGER,  /* in the ledger's records, and wherever the next two are */
    USE_DETAIL,  /* from an archive or a pmcd, for a report */
    USE_LIVE,    /* from a pmcd, for top: it says nothing once the job has ended */
    USE_INPUT,   /* only read in order to work out other fields, and never shown */
    USE_DERIVED, /* only in a sum, which works it out */
};

/* How the values of several hosts, or of a host's GPUs, become one. */
enum over_hosts {
    HOSTS_OWN,   /* they do not */
    HOSTS_AGREE, /* the job has one value, which a host may not have learnt */
    HOSTS_SUM,
    HOSTS_MAXIMUM,
    HOSTS_FULLEST, /* that of the host which came nearest to its memory limit */
};

/* What a value says of a part of the run's time. */
enum over_time {
    TIME_CONSTANT, /* it holds throughout, or for a live value at this moment */
    TIME_COUNTER,  /* it is divided in proportion to time */
    TIME_PEAK,     /* it counts whole in every part, and is never added to another */
};

struct field_info {
    const char *name; /* in JSON and CSV */
    enum unit unit;
    unsigned scope;
    const char *metric; /* after "linux_cgroups.job." and "linux_cgroups.step." */
    enum over_hosts over_hosts;
    enum over_time over_time;
    const char *title; /* of a column */
    const char *help;
    enum field_use use;
    const char *gpu_metric;  /* after "linux_cgroups.job.": one GPU's value */
    const char *node_metric; /* a whole name: the value is the host's */
    bool column;             /* every command shows it, though none has code for it */
};

extern const struct field_info fields[FIELD_COUNT];

/* A bit for each field. All zeros is the empty set. */
enum { FIELD_SET_WORDS = (FIELD_COUNT + 63) / 64 };
typedef struct {
    uint64_t words[FIELD_SET_WORDS];
} field_set;

static inline bool field_set_has(field_set set, enum field field)
{
    return (set.words[field / 64] >> field % 64 & 1) != 0;
}

static inline void field_set_put(field_set *set, enum field field, bool is_member)
{
    set->words[field / 64] &= ~(UINT64_C(1) << field % 64);
    set->words[field / 64] |= (uint64_t)is_member << field % 64;
}

static inline field_set field_set_union(field_set set, field_set other)
{
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        set.words[i] |= other.words[i];
    return set;
}

static inline field_set field_set_without(field_set set, field_set other)
{
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        set.words[i] &= ~other.words[i];
    return set;
}

static inline bool field_set_is_empty(field_set set)
{
    uint64_t any = 0;
    for (size_t i = 0; i < FIELD_SET_WORDS; i++)
        any |= set.words[i];
    return any == 0;
}

/* The list ends with FIELD_COUNT. */
static inline field_set field_set_of(const enum field *list)
{
    field_set set = {0};
    for (; *list != FIELD_COUNT; list++)
        field_set_put(&set, *list, true);
    return set;
}
#define FIELD_SET(...) field_set_of((const enum field[]){__VA_ARGS__, FIELD_COUNT})

/*
 * Put before a loop over fields that runs for each line of a ledger. Unrolled, each field gets its
 * own code with the table's facts as constants, and branches that the processor can predict.
 */
#define UNROLL_FIELDS _Pragma("GCC unroll 256")

static inline bool field_is_text(enum field field)
{
    return fields[field].unit == UNIT_TEXT || fields[field].unit == UNIT_PER_CPU ||
           fields[field].unit == UNIT_PROGRAMS;
}

static inline bool field_is_figure(enum field field)
{
    return field >= FIRST_FIGURE && field < END_OF_FIGURES && !field_is_text(field);
}

field_set fields_with_use(enum field_use use);
field_set all_fields(void);
/* Those of the ledger, and the details that an archive or a pmcd adds. */
field_set reported_fields(void);

#endif
