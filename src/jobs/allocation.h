/* How many CPUs a job or step has to use, and how that is known. */
#ifndef JOBS_ALLOCATION_H
#define JOBS_ALLOCATION_H

#include <stdint.h>

enum cpus_source { CPUS_UNKNOWN, CPUS_FROM_HOOK, CPUS_FROM_CPUSET, CPUS_OF_NODE };

struct allocation {
    int64_t cpus;
    enum cpus_source source;
};

/* Any of the counts may be UNKNOWN. */
struct allocation allocation_of_job(int64_t allocated, int64_t in_cpuset, int64_t in_node);
struct allocation allocation_of_step(struct allocation job, int64_t in_cpuset);

/* As records spell it; null if unknown. */
const char *allocation_source_name(struct allocation allocation);

#endif
