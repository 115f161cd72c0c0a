/* Reads what a request needs, for the instances that it names, and nothing else. */
#ifndef AGENT_PMDA_FETCH_H
#define AGENT_PMDA_FETCH_H

#include "agent/pmda/processes.h"
#include "agent/pmda/registry.h"

#include <obstack.h>

struct refresh {
    struct registry *registry;
    struct processes processes;
    struct viewer viewer; /* set it before asking for processes */
    bool hides_others;    /* jobs are private, and the viewer may know only its own */
    bool is_fetch;
    uint64_t request;
    field_set needs[SERIAL_COUNT];
    field_set totals_needs; /* of every job, whichever the profile names */
    bool asked[SERIAL_COUNT];
    struct instances chosen[SERIAL_COUNT]; /* by id */
    struct instances to_read;
    struct instances to_save;
};

/* Whether the viewer may know of the instance. */
bool refresh_shows(const struct refresh *refresh, const struct instance *instance);
/* Whether it may know whose the job, step or group is, and what it is called. */
bool refresh_shows_identity(const struct refresh *refresh, const struct instance *instance);

/* Name the domains and their needs with refresh_want, then call refresh_run. */
void refresh_begin(struct refresh *refresh, bool is_fetch);
void refresh_want(struct refresh *refresh, uint32_t serial, field_set needs);

/* A null profile chooses every instance. */
void refresh_run(struct refresh *refresh, const pmProfile *profile);

/*
 * Answers a fetch. pmdaFetch would walk every instance twice for each metric, whichever were asked
 * for, and allocate each value on its own.
 */

struct fetcher {
    struct refresh refresh;
    struct obstack memory; /* of the result in hand */
    struct text scratch;
};

void fetcher_init(struct fetcher *fetcher, struct registry *registry);
void fetcher_free(struct fetcher *fetcher);

pmdaResult *fetch_values(struct fetcher *fetcher, size_t count, const pmID *pmids,
                         const pmProfile *profile);
void fetch_release(struct fetcher *fetcher, pmdaResult *result);

#endif
