/* Reads what a request needs, for the instances that it names, and nothing else. */
#ifndef PMDA_REFRESH_H
#define PMDA_REFRESH_H

#include "pmda/processes.h"
#include "pmda/registry.h"

struct refresh {
    struct registry *registry;
    struct processes processes;
    struct viewer viewer; /* set it before asking for processes */
    bool is_fetch;
    uint64_t request;
    field_set needs[SERIAL_COUNT];
    field_set totals_needs; /* of every job, whichever the profile names */
    bool asked[SERIAL_COUNT];
    struct instances chosen[SERIAL_COUNT]; /* by id */
    struct instances to_read;
    struct instances to_save;
};

/* Name the domains and their needs with refresh_want, then call refresh_run. */
void refresh_begin(struct refresh *refresh, bool is_fetch);
void refresh_want(struct refresh *refresh, uint32_t serial, field_set needs);

/* A null profile chooses every instance. */
void refresh_run(struct refresh *refresh, const pmProfile *profile);

/* False for an instance that has gone, or that there was no time for. */
bool refresh_has_values(const struct refresh *refresh, const struct instance *instance);
void refresh_free(struct refresh *refresh);

#endif
