/* The last value of each metric for the jobs, steps and GPUs of one host, made into runs. */
#ifndef JOBS_REPORT_COLLECTION_H
#define JOBS_REPORT_COLLECTION_H

#include "jobs/pcp/fetch_result.h"
#include "jobs/report/runs.h"

struct collection;

struct collection *collection_new(void);
void collection_free(struct collection *collection);

/* Comes before the fetch results of a pmcd, or of each archive. pmcd.hostname wins over `host`. */
void collection_begin(struct collection *collection, const char *host);

/*
 * Takes fetch results of metrics_wanted, the newest first. For those of an archive, which lack the
 * names of instances, `descriptions` lets them be looked up in the current context.
 */
void collection_add(struct collection *collection, const struct fetch_result *fetched,
                    const pmDesc *descriptions);

/* Whether a job has shown its CPU time. */
bool collection_has_figures(const struct collection *collection);
/* Whether the named job's first attempt lies in the period, and began after this time. */
bool collection_has_origin(const struct collection *collection, const char *id,
                           struct period period, int64_t after_ns);

/* Adds the named job's runs, each with `instance`, and for a job `gpus`. Call it once. */
void collection_finish(struct collection *collection, const char *id, struct runs *runs);

#endif
