/* Finds one job's records in ledger trees. */
#ifndef JOBS_LEDGER_SEARCH_H
#define JOBS_LEDGER_SEARCH_H

#include <jansson.h>
#include <stdint.h>

struct search {
    const char *const *roots; /* ends with null; one that does not exist is passed over */
    const char *id;           /* as `job` or `array` has it */
    /* The job must have run at some time in this half-open period: 0 and INT64_MAX for any. */
    int64_t since_ns;
    int64_t until_ns;
};

/*
 * Returns an array with the job and step records of the newest such job, from all its hosts and
 * attempts, each once and in order of start. It is empty if there is none. Each damaged line or
 * unreadable file that may have held some gets a message.
 */
json_t *search_job(const struct search *search);

/* Likewise the steps of runs that have no record yet. Each gives `job`, `host`, `start` and `end`.
 */
json_t *search_steps(const char *const *roots, const json_t *runs);

#endif
