/* One job's samples in one host's archive. Other jobs in that archive are not read. */
#ifndef JOBS_OUTPUT_PAGE_HOST_SERIES_H
#define JOBS_OUTPUT_PAGE_HOST_SERIES_H

#include "jobs/output/page/series.h"

#include <jansson.h>
#include <stdint.h>

/* Which of a metric's instances count. */
enum scope {
    SCOPE_JOB,
    SCOPE_EACH_PART, /* each GPU of the job's is a line, with the key KEY/gpu0 */
    SCOPE_NODE,
    SCOPE_EACH_SENSOR,
    SCOPE_JOB_CPUS, /* the mean over those that the job used */
    SCOPE_CONSTANT, /* none: it is the field of `hosts` that has the key's name */
};

/* How the lines of several nodes become one. */
enum joining { JOIN_SUM, JOIN_MEAN, JOIN_HIGHEST };

enum { MAX_ADDENDS = 3 };

/* Something that the charts draw, and the metrics that it comes from. report.js uses its key. */
struct measure {
    const char *key;
    enum series_kind kind;
    enum scope scope;
    enum joining joining;
    const char *addends[MAX_ADDENDS];
    const char *clock; /* the time that a counter covers, if that is not all of it */
    double scale;      /* 0 for none */
};

/* A job's time on one CPU. */
struct core {
    bool listed;   /* used, or allowed */
    double used_s; /* so far */
    struct series series;
};

/* All zeros is none. */
struct cores {
    struct core *by_number;
    size_t count;
    struct series times; /* of the samples, to fill in a CPU that is first used later */
    char *allowed;       /* "0-3,64-67": these are shown even if they stay idle */
};

struct named_series {
    const struct measure *measure;
    char *part; /* a GPU's or a sensor's name, or null */
    struct series series;
};

struct host_series {
    struct named_series *lines;
    size_t line_count;
    struct cores cores;
};

struct host_series_request {
    const json_t *host; /* an item of the facts' `hosts` that has an archive */
    int64_t origin_ns;
    struct life life;
    double core_interval_s; /* the heat map needs no samples closer than this */
};

/* Returns 0 or PCP's error. Either way `host_series` has what could be read, and must be freed. */
int host_series_read(const struct host_series_request *request, struct host_series *host_series);
void host_series_free(struct host_series *host_series);

#endif
