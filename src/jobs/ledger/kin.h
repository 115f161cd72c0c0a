/* Which runs are one job, though ids wrap. A run that has no `end` yet gives a `time`. */
#ifndef JOBS_LEDGER_KIN_H
#define JOBS_LEDGER_KIN_H

#include <jansson.h>
#include <stdbool.h>

struct kin {
    json_t *runs;
    json_t *identity;
    const json_t *earliest;
    const json_t *latest;
};

/* The run must outlive it, and is not among `runs` until it is adopted. */
struct kin kin_of(const json_t *run);
void kin_free(struct kin *kin);

/* Whether a record's id, cluster and owner could be the job's. */
bool kin_has_identity(const struct kin *kin, const json_t *record);
/* Moves the job's runs out of `strangers`. */
void kin_adopt(struct kin *kin, json_t *strangers);

#endif
