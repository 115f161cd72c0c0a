/* The part of a run that falls in a period, and the sum of such parts. */
#ifndef JOBS_USAGE_TOTALS_H
#define JOBS_USAGE_TOTALS_H

#include "jobs/cli/dates.h"
#include "jobs/usage/entry.h"

/* A year of 300 CPUs in ns is beyond 63 bits. */
typedef __uint128_t amount;

enum sum {
    SUM_CPU_NS,
    SUM_CPU_ALLOCATED_NS,
    SUM_MEMORY_ALLOCATED_BYTE_S,
    SUM_OOM_KILLS,
    SUM_GPU_ALLOCATED_NS,
    SUM_GPU_ENERGY_UJ,
    SUM_ENERGY_UJ,
    /* The terms of ratios, over the runs that have both. Each dividend precedes its divisor. */
    SUM_PAIRED_CPU_NS,
    SUM_PAIRED_CPU_ALLOCATED_NS,
    SUM_PAIRED_MEMORY_NEEDED_BYTE_S,
    SUM_PAIRED_MEMORY_ALLOCATED_BYTE_S,
    SUM_GPU_BUSY_NS,
    SUM_GPU_MEASURED_NS,
    SUM_COUNT
};

/* Jobs are counted if any of their runs is like this. */
enum trait {
    TRAIT_ANY,
    TRAIT_STARTED,
    TRAIT_INCOMPLETE,
    TRAIT_UNMEASURED,
    TRAIT_MISSING_NODES,
    TRAIT_WHOLE_NODE,
    TRAIT_ACCOUNT_FROM_ENVIRONMENT,
    TRAIT_ACCOUNT_NOT_FROM_HOOK,
    TRAIT_ENERGY_LACKING,
    TRAIT_ENERGY_ESTIMATED,
    TRAIT_ENERGY_PERHAPS_ESTIMATED,
    TRAIT_ENERGY_OF_PARTS,
    TRAIT_ENERGY_PERHAPS_OF_PARTS,
    TRAIT_COUNT
};

#define BIT(position) (1U << (position))

struct part {
    const struct ledger_entry *run;
    uint64_t job;    /* a serial number, from 1 */
    unsigned traits; /* a bit for each */
    unsigned known;  /* a bit for each sum */
    struct period period;
    amount sums[SUM_COUNT];
};

/* All zeros is none. */
struct totals {
    amount sums[SUM_COUNT];
    unsigned known;
    unsigned last_job_traits;
    uint64_t last_job;
    uint32_t jobs[TRAIT_COUNT];
    /* These are set once there is a job, and may be UNKNOWN. */
    int64_t memory_peak_bytes;
    int64_t memory_needed_peak_bytes;
    int64_t uid; /* if all agree */
};

/* Those that the run shows by itself. */
unsigned totals_traits_of(const struct ledger_entry *run);
/* A run of no length is in the period that holds its instant. */
bool totals_overlap(const struct ledger_entry *run, struct period period);
/* Cuts a part that has its run, job and traits down to a period that it overlaps, and sums it. */
void totals_cut(struct part *part, struct period period);
/* A job's parts must be added one after another. */
void totals_add(struct totals *totals, const struct part *part);

bool totals_know(const struct totals *totals, enum sum sum);
/* These two are not a number if they are unknown. */
double totals_in_units(const struct totals *totals, enum sum sum, double unit);
double totals_ratio(const struct totals *totals, enum sum dividend);
/* The CPU time that was allocated and not used. */
amount totals_wasted_ns(const struct totals *totals);

#define UJ_PER_KWH 3.6e12

#endif
