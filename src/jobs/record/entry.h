/* Makes the ledger's records, as docs/ledger.md describes them. */
#ifndef JOBS_RECORD_ENTRY_H
#define JOBS_RECORD_ENTRY_H

#include "jobs/record/facts.h"

struct entry_input {
    const char *cluster; /* null for the job's own */
    const char *host;
    const struct facts *job;
    const struct facts *step; /* null for the job's record */
    int64_t end_ns;           /* UNKNOWN, with no reason, for one that still runs */
    const char *end_reason;
    const char *archive;
};

/* "0" of step "4711.0". */
const char *entry_step_id(const struct facts *job, const struct facts *step);
/* The caller frees it. */
char *entry_record_id(const char *host, const struct facts *job, const struct facts *step);

json_t *entry_of_unit(const struct entry_input *entry);
json_t *entry_of_mark(const char *cluster, const char *host, const char *kind, int64_t start_ns,
                      int64_t end_ns);

#endif
