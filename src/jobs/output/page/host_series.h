/* One job's samples in one host's archive. Other jobs in that archive are not read. */
#ifndef JOBS_OUTPUT_PAGE_HOST_SERIES_H
#define JOBS_OUTPUT_PAGE_HOST_SERIES_H

#include "jobs/output/page/series.h"

#include <jansson.h>
#include <stdint.h>

/* What the charts draw, and the metrics that it comes from. report.js knows each by its key. */

/* Which of a metric's instances count. */
enum scope {
    SCOPE_JOB,
    SCOPE_EACH_PART, /* each GPU of the job's is a line, with the key KEY/gpu0 */
    SCOPE_NODE,
    SCOPE_EACH_SENSOR,
    SCOPE_JOB_CPUS, /* the mean over those that the job used */
    SCOPE_FACT,     /* none: it is the field of `hosts` that has the key's name */
};

/* How the lines of several nodes become one. */
enum joining { JOIN_SUM, JOIN_MEAN, JOIN_HIGHEST };

enum { MAX_ADDENDS = 3 };

struct measure {
    const char *key;
    enum series_kind kind;
    enum scope scope;
    enum joining joining;
    const char *addends[MAX_ADDENDS];
    const char *clock; /* the time that a counter covers, if that is not all of it */
    double scale;      /* 0 for none */
};

/* The first is the job's CPU time. */
extern const struct measure measures[];
extern const size_t measure_count;

/* A job's time on each CPU of one host. */

enum { MAX_CPUS = 8192 };

struct core {
    bool listed;   /* used, or allowed */
    double used_s; /* so far */
    struct series series;
};

/* All zeros is none. */
struct cores {
    struct core *by_number;
    size_t count;
    struct series moments; /* of the samples, for a CPU that is first used later */
    char *allowed;         /* "0-3,64-67": these are shown even if they stay idle */
};

void cores_set(struct cores *cores, uint32_t number, double used_s);
/* As cpu.usage_percpu has them: "0:706770162,3:1200". */
void cores_set_pairs(struct cores *cores, const char *pairs);

/* Takes what was set as one sample of every CPU. */
void cores_sample(struct cores *cores, double time_s);
void cores_break(struct cores *cores);
/* Once all samples are in. Some that were less than `skipped_s` apart may have been left out. */
void cores_finish(struct cores *cores, struct life life, double skipped_s);
void cores_free(struct cores *cores);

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
