/* What is known of one job as a whole, and the JSON object of docs/report.md that says it. */
#ifndef JOBS_MODEL_SUMMARY_H
#define JOBS_MODEL_SUMMARY_H

#include "jobs/model/job.h"
#include "jobs/model/sum.h"

struct summary {
    const struct job *job;
    struct run_list last;      /* the runs of its last attempt */
    struct sum sum;            /* of all its runs */
    struct sum allocation;     /* of the last attempt, with each host once */
    const struct run *fullest; /* the run nearest to its memory limit; null with no such figures */
    int64_t attempts;
    double elapsed_s; /* without the time between attempts */
    bool is_running;
    bool is_complete; /* no node is missing, and no final figures are */
};

/* `lacks_sources` says that a host or an archive could not be read. */
struct summary summary_of(const struct job *job, bool lacks_sources);

/* `problems` is an array of strings, or null. The advice is left empty. */
json_t *summary_to_json(const struct summary *summary, json_t *problems)
    __attribute__((returns_nonnull));

#endif
