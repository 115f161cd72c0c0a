/* The facts of a report, as docs/report.md has them. */
#ifndef JOBS_REPORT_FACTS_H
#define JOBS_REPORT_FACTS_H

#include <jansson.h>

/*
 * Joins one job's runs, which have been through attempts_number; there must be a host. Each host's
 * `gpus` moves to the facts. The advice is left empty.
 */
json_t *facts_build(json_t *hosts, json_t *steps, json_t *problems);

/* A new array, of the hosts of the last attempt. */
json_t *facts_last_hosts(const json_t *hosts);

#endif
