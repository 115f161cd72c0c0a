/* One job's samples in one host's archive. Other jobs in that archive are not read. */
#ifndef JOBS_PAGE_TRACE_H
#define JOBS_PAGE_TRACE_H

#include "jobs/page/cores.h"
#include "jobs/page/measures.h"

#include <jansson.h>

struct line {
    const struct measure *measure;
    char *part; /* a GPU's or a sensor's name, or null */
    struct track track;
};

struct trace {
    struct line *lines;
    size_t line_count;
    struct cores cores;
};

struct trace_request {
    const json_t *host; /* an item of the facts' `hosts` that has an archive */
    int64_t origin_ns;
    struct life life;
    double core_interval_s; /* the heat map needs no samples closer than this */
};

/* Returns 0 or PCP's error. Either way `trace` has what could be read, and must be freed. */
int trace_read(const struct trace_request *request, struct trace *trace);
void trace_free(struct trace *trace);

#endif
