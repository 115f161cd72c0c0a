/* Says which attempt each run belongs to, where the scheduler has not. */
#ifndef JOBS_REPORT_ATTEMPTS_H
#define JOBS_REPORT_ATTEMPTS_H

#include <jansson.h>

/* Gives each of one job's runs an `attempt`, and sorts `hosts` by attempt, host and start. */
void attempts_number(json_t *hosts, json_t *steps);

int attempts_compare(const json_t *left, const json_t *right);
int attempts_compare_starts(const json_t *left, const json_t *right);

#endif
