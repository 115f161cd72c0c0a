/* How a job or a step ended. docs/reference/ledger.md has the rules. */
#ifndef JOBS_MODEL_OUTCOME_H
#define JOBS_MODEL_OUTCOME_H

#include "jobs/model/run.h"

/* Slurm puts this where the signal goes when a step has run out of memory. */
enum { SLURM_OOM_MARKER = 125 };
/* Slurm 26.05 tells the Epilog this signal of a job that lost a node, as of one that had SIGHUP. */
enum { SLURM_NODE_FAIL_SIGNAL = 1 };

/* Slurm looks at time limits every 30 s, and then gives the job KillWait to end. */
#define MAX_TIMEOUT_DELAY_NS (3 * MINUTE)

struct outcome {
    const char *name;  /* in the field `outcome`, or for the last four in place of one */
    const char *words; /* "The job ..." */
};

/* Eight outcomes, then what stands for none: "running", "suspended", "pending" and "unknown". */
enum { OUTCOME_COUNT = 12 };
extern const struct outcome outcomes[OUTCOME_COUNT];

/* The position in `outcomes`. A name that is not there, or null, gives that of "unknown". */
size_t outcome_position(const char *name);

/* Of a job or a step in a report's JSON: its outcome, or what stands for it. */
const struct outcome *outcome_of_object(const json_t *object);

/* What the hooks prove of one attempt, from its nodes' runs. Mostly null, and never "completed". */
const char *outcome_from_hooks(struct run_list attempt);

#endif
