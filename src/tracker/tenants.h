/* The job of each process that is on a GPU. */
#ifndef TRACKER_TENANTS_H
#define TRACKER_TENANTS_H

#include "tracker/model.h"

struct gpu_pid {
    int32_t pid;
    uint64_t job_number; /* 0 for none */
    int64_t expires_ns;
};

/* All zeros knows no process. */
struct gpu_pids {
    struct gpu_pid *items; /* by pid */
    size_t count;
    int64_t asked_ns; /* 0 unless an answer is outstanding */
    bool changed;     /* set by each answer */
};

/*
 * Forgets the processes that have left the GPUs, and asks a worker about those that are new.
 * Returns whether an answer is outstanding, and still worth waiting for.
 */
bool gpu_pids_update(struct gpu_pids *gpu_pids, struct tracker *tracker);

uint64_t gpu_pid_job_number(const struct gpu_pids *gpu_pids, int32_t pid);

/* Only once the tracker's workers have been freed. */
void gpu_pids_free(struct gpu_pids *gpu_pids);

#endif
