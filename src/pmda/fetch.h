/*
 * Answers a fetch. pmdaFetch would walk every instance twice for each metric, whichever were asked
 * for, and allocate each value on its own.
 */
#ifndef PMDA_FETCH_H
#define PMDA_FETCH_H

#include "pmda/refresh.h"

#include <obstack.h>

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
