/* The lines that the page shows together: those of one host, or of all hosts joined. */
#ifndef JOBS_PAGE_SHEET_H
#define JOBS_PAGE_SHEET_H

#include "jobs/page/trace.h"

struct curve {
    const struct measure *measure;
    char *key;
    struct bucket *buckets;
    size_t host_count;
    /*
     * For a sum: its value at evenly spaced instants, not a number where a host's part is unknown.
     * The hosts' extremes do not add up to the sum's, since they come at different times.
     */
    double *instants;
    bool *is_partial; /* by bucket */
};

struct sheet {
    struct grid grid; /* of a power of two, 16 at least */
    struct curve *curves;
    size_t count;
};

/* With `for_total`, it has what sheet_join needs too. */
struct sheet sheet_of_host(struct grid grid, const struct trace *trace, struct life life,
                           bool for_total);
void sheet_free(struct sheet *sheet);

void sheet_join(struct sheet *total, const struct sheet *host, struct life life);
/* Once every host is in. */
void sheet_finish_total(struct sheet *total);

const struct curve *sheet_find(const struct sheet *sheet, const char *key);

/* The curves by key, in as much detail as fits. */
json_t *sheet_encode(const struct sheet *sheet, size_t most_bytes);

#endif
