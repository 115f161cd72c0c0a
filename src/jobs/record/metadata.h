/* What a job's archive must be told before it can hold some readings. */
#ifndef JOBS_RECORD_METADATA_H
#define JOBS_RECORD_METADATA_H

#include "jobs/archive/archive.h"
#include "jobs/record/unit.h"

/* What one archive knows of one catalog. All zeros until metadata_resume. */
struct metadata {
    const struct catalog *catalog;
    uint8_t *metric_states;
    struct domain_state *domain_states;
    uint64_t context_hash;
    bool is_described;
};

/* `records` are those that the archive has already. */
void metadata_resume(struct metadata *metadata, const struct catalog *catalog,
                     const struct text *records);
void metadata_free(struct metadata *metadata);

/* False if the archive has another description of it, as after an upgrade. */
bool metadata_takes(const struct metadata *metadata, const struct metric *metric);

/* Appends to `addition->meta`. The readings are in order. `cluster` may be null. */
void metadata_add(struct metadata *metadata, const struct unit *job, const char *cluster,
                  const struct readings *readings, struct addition *addition);

#endif
