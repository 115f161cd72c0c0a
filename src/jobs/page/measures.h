/* What the charts draw, and the metrics that it comes from. report.js knows each by its key. */
#ifndef JOBS_PAGE_MEASURES_H
#define JOBS_PAGE_MEASURES_H

#include "jobs/page/track.h"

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

enum { MOST_ADDENDS = 3 };

struct measure {
    const char *key;
    enum track_kind kind;
    enum scope scope;
    enum joining joining;
    const char *addends[MOST_ADDENDS];
    const char *clock; /* the time that a counter covers, if that is not all of it */
    double scale;      /* 0 for none */
};

/* The first is the job's CPU time. */
extern const struct measure measures[];
extern const size_t measure_count;

#endif
