/* The processes of one host that the caller may see, with their rates since the sample before. */
#ifndef JOBS_TOP_PROCESSES_PROCESSES_H
#define JOBS_TOP_PROCESSES_PROCESSES_H

#include "jobs/output/host_status.h"

/* What is not known is null, UNKNOWN or not a number. */
struct process {
    int pid;
    int64_t uid;
    char *command;
    int64_t in_job;
    char *job;
    char *step; /* with the job's id before it */
    double cpus_used;
    int64_t cpu_ns;
    int64_t resident_bytes;
};

struct process_sample {
    struct sample_head head;
    char *host_name;
    struct process *items;
    size_t count;
};

/* Its context is a bool: whether there are other hosts. */
extern const struct probe processes_probe;

#endif
