/* What is known of one job as a whole, and the JSON object of docs/reference/report.md that says
 * it. */
#ifndef JOBS_MODEL_SUMMARY_H
#define JOBS_MODEL_SUMMARY_H

#include "jobs/model/job.h"
#include "jobs/model/sum.h"

enum { SUMMARY_VERSION = 1 };

struct summary {
    const struct job *job;
    struct run_list last;        /* the nodes' runs of its last attempt */
    const struct run *scheduled; /* the scheduler's, or null */
    /* What has one value for the whole job: whose it is, when it ran, how it ended, what it had. */
    struct run facts;
    struct sum sum;            /* of all its runs, with what it is billed */
    struct sum allocation;     /* of the last attempt, with each host once */
    const struct run *fullest; /* the run nearest to its memory limit; null with no such figures */
    int64_t attempts;
    double elapsed_s;       /* without suspension, or the time between attempts */
    double wait_s;          /* in the queue, before all its attempts */
    double time_efficiency; /* the last attempt's elapsed time over its limit */
    bool is_running;
    bool is_complete; /* no node is missing, and no final figures are */
};

/* `lacks_sources` says that a host or an archive could not be read. */
struct summary summary_of(const struct job *job, bool lacks_sources);

/* Its outcome, or else its state or "unknown": one of the names in outcome.h. */
const char *summary_outcome(const struct summary *summary);
double summary_memory_efficiency(const struct summary *summary);
/* Of the last attempt; UNKNOWN unless every node says. */
int64_t summary_cores(const struct summary *summary);

/* Under the figure's name, if it is known. */
void summary_set_figure(json_t *object, const struct sum *sum, enum field figure);
/* Sets `lower_bounds` to the names of those of the object's figures that may be too low, if any. */
void summary_set_lower_bounds(json_t *object, const struct sum *sum, bool lacks_runs);
/* The object without its arrays. */
json_t *summary_to_flat_json(const struct summary *summary) __attribute__((returns_nonnull));
/* `problems` is an array of strings, or null. The advice is left empty. */
json_t *summary_to_json(const struct summary *summary, json_t *problems)
    __attribute__((returns_nonnull));

#endif
