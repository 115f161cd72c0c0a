/* What a job's owner runs on the node outside any job, which may be the job's own work. */
#ifndef AGENT_TRACKER_ESCAPED_H
#define AGENT_TRACKER_ESCAPED_H

#include <stdbool.h>
#include <stdint.h>

struct tracker;

/* Of a job: the most that any one scan found. */
struct escaped_use {
    uint64_t cpu_ns;
    uint64_t resident_bytes;
    bool is_known;
};

struct escaped_scan {
    int64_t due_ns; /* INT64_MAX while a worker has one */
};

/* Has a worker look through the node's processes, as often as that stays cheap. */
void escaped_scan_if_due(struct tracker *tracker);

#endif
