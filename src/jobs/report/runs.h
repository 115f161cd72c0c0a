/* Runs: what one job, or one of its steps, did on one host. Each has the ledger's fields. */
#ifndef JOBS_REPORT_RUNS_H
#define JOBS_REPORT_RUNS_H

#include "jobs/cli/dates.h"

#include <jansson.h>

struct runs {
    json_t *hosts;
    json_t *steps;
    json_t *index;
};

struct runs runs_new(void);
void runs_free(struct runs *runs);

/* If it is there already, the one that came first stays. Returns the one that is held. */
json_t *runs_add(struct runs *runs, json_t *run);
void runs_add_all(struct runs *runs, const json_t *records);

/* By its own id or its array's, as the ledger is searched. A null id names any. */
bool run_is_named(const json_t *run, const char *id);
bool run_is_in(const json_t *run, struct period period);

/* Copies what the ledger does not keep, unless the run has it: `percpu_ns`, `gpus` and the like. */
void facts_take_details(json_t *run, const json_t *from);

/* The job's run that began last, of those in the period; null if there is none. */
json_t *runs_newest(const struct runs *runs, const char *id, struct period period);
/* Drops all but the job that this run is of: an older job can have had its id. Null keeps none. */
void runs_keep_kin(struct runs *runs, const json_t *run);
void runs_keep_attempt(struct runs *runs, int64_t attempt);

#endif
