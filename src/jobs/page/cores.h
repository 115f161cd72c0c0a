/* A job's time on each CPU of one host. */
#ifndef JOBS_PAGE_CORES_H
#define JOBS_PAGE_CORES_H

#include "jobs/page/track.h"

#include <stdint.h>

enum { MOST_CPUS = 8192 };

struct core {
    bool listed;   /* used, or allowed */
    double used_s; /* so far */
    struct track track;
};

/* All zeros is none. */
struct cores {
    struct core *by_number;
    size_t count;
    struct track moments; /* of the samples, for a CPU that is first used later */
    char *allowed;        /* "0-3,64-67": these are shown even if they stay idle */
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

#endif
