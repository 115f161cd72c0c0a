/* Adds runs up: whole, or the parts of them that fall in a period. */
#ifndef JOBS_MODEL_SUM_H
#define JOBS_MODEL_SUM_H

#include "jobs/model/run.h"

/* A year of 300 CPUs in ns is beyond 63 bits. */
typedef __uint128_t amount;

/* Each is over the runs that have both of its terms. */
enum ratio {
    RATIO_CPU,    /* CPU time over what was usable */
    RATIO_MEMORY, /* the needed peak over the limit, weighted by time */
    RATIO_GPU,    /* busy over measured */
    RATIO_COUNT
};

/* A job has a flag if any of its runs has. */
enum flag {
    FLAG_ANY,
    FLAG_STARTED, /* the part holds the job's start */
    FLAG_INCOMPLETE,
    FLAG_UNMEASURED,
    FLAG_FS_INCOMPLETE,
    FLAG_KILLS_INCOMPLETE,
    FLAG_MISSING_NODES,
    FLAG_WHOLE_NODE,
    FLAG_BILLED_BY_SCHEDULER, /* so a node's run adds nothing to the bill */
    FLAG_GPUS_BILLED_BY_SCHEDULER,
    FLAG_BILLED_BY_NODES,
    FLAG_ACCOUNT_FROM_ENVIRONMENT,
    FLAG_ACCOUNT_UNCONFIRMED, /* by the hook or the scheduler */
    FLAG_ENERGY_LACKING,
    FLAG_ENERGY_ESTIMATED,
    FLAG_ENERGY_PERHAPS_ESTIMATED,
    FLAG_ENERGY_OF_PARTS,
    FLAG_ENERGY_PERHAPS_OF_PARTS,
    FLAG_COUNT
};

#define FLAG_BIT(flag) (1U << (flag))

/* The figures, and after them the two terms of each ratio. */
enum { AMOUNT_COUNT = FIGURE_COUNT + 2 * RATIO_COUNT };

/* What one run did in a period. */
struct run_part {
    const struct run *run;
    uint64_t job; /* a serial number, from 1 */
    unsigned flags;
    struct period period;
    uint64_t known; /* a bit for each amount */
    amount amounts[AMOUNT_COUNT];
};

/* Peaks are the highest of any run, and other figures are added. All zeros is the empty sum. */
struct sum {
    amount amounts[AMOUNT_COUNT];
    uint64_t known;   /* a bit for each amount that some run had */
    uint64_t lacking; /* and for each that some run did not have */
    uint64_t last_job;
    unsigned last_job_flags;
    uint32_t jobs[FLAG_COUNT];
    int64_t uid; /* UNKNOWN unless all agree */
};

/* Those that the run shows by itself. billing.h adds the rest. */
unsigned run_flags(const struct run *run);

/* Works out a part that has its run, job and flags, for a period that the run overlaps. */
void run_part_cut(struct run_part *part, struct period period);

/* A job's parts must be added one after another. */
void sum_add(struct sum *sum, const struct run_part *part);
/* For a sum over one job: adds the whole of a run, whose times need not be known. */
void sum_add_run(struct sum *sum, const struct run *run);
struct sum sum_of_runs(struct run_list runs);
/* Adds the amounts alone, since a job may be in both sums. */
void sum_add_amounts(struct sum *sum, const struct sum *other);

/* Whether any run had the figure, and whether all the nodes' runs had. */
bool sum_has(const struct sum *sum, enum field figure);
bool sum_is_whole(const struct sum *sum, enum field figure);

/* Whether the total may be too low, for want of a node, a final read or a process's last counts. */
bool sum_is_lower_bound(const struct sum *sum, enum field figure);

/* 0, UNKNOWN and not a number, in turn, if no run had it. The second is also if it is too large. */
amount sum_amount(const struct sum *sum, enum field figure);
int64_t sum_number(const struct sum *sum, enum field figure);
double sum_real(const struct sum *sum, enum field figure);

/* Not a number if it is unknown. */
double sum_ratio(const struct sum *sum, enum ratio ratio);

#endif
