/* Picks one job's records out of a day's day files, parsing no other lines. */
#ifndef JOBS_LEDGER_SIEVE_H
#define JOBS_LEDGER_SIEVE_H

#include "jobs/ledger/directory.h"

#include <jansson.h>

/* Whether the id is the one that was typed: `771[12]` or `771_12`, `9021.head` or `9021`. */
bool sieve_is_named(const char *id, const char *typed);

/* Both append records whose `job` or `array` is so named: all of the one type, and perhaps others.
 */
void sieve_steps(const struct directory *tree, const char *day_file, const char *typed,
                 json_t *records);
void sieve_jobs(const struct directory *tree, int32_t day, const char *typed, json_t *records);

#endif
