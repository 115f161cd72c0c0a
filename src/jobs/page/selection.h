/* The instances of a metric that belong to one job, or to its context. */
#ifndef JOBS_PAGE_SELECTION_H
#define JOBS_PAGE_SELECTION_H

#include "jobs/page/measures.h"
#include "jobs/page/playback.h"

#include <jansson.h>

struct chosen {
    int id;
    char *part;  /* what follows "JOB::" in its name, or else all of it */
    size_t slot; /* for the caller */
};

struct selection {
    struct chosen *instances; /* by id */
    size_t count;
    size_t next; /* records mostly have their values in that order too */
};

/* `host` is an item of the facts' `hosts`. */
struct selection selection_make(const struct playback *playback, size_t metric, enum scope scope,
                                const json_t *host);
void selection_free(struct selection *selection);

const struct chosen *selection_search(const struct selection *selection, int id);

/* Null if it is not one of them. */
static inline const struct chosen *selection_find(struct selection *selection, int id)
{
    if (selection->count == 0)
        return NULL;
    size_t next = selection->next < selection->count ? selection->next : 0;
    const struct chosen *found = &selection->instances[next];
    if (found->id != id)
        found = selection_search(selection, id);
    if (found != NULL)
        selection->next = (size_t)(found - selection->instances) + 1;
    return found;
}

#endif
