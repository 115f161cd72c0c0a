/* Spares a fetch the costly files of a run that has not run since they were last read. */
#ifndef AGENT_TRACKER_SLEEPING_H
#define AGENT_TRACKER_SLEEPING_H

#include "agent/cgroup/sample.h"

struct group;
struct run;
struct tracker;

/* While all of these stay the same, so does every field that may be left unread. */
struct sleep_key {
    uint64_t cpu_usage_ns;
    uint64_t memory_usage;
    uint64_t v1_limit;  /* the tightest of the cgroup's and its ancestors' */
    uint64_t free_swap; /* the node's: a page can leave a process for swap, and stay charged */
};

struct sleeping {
    struct sleep_key key;
    int64_t since_ns; /* when the key was first seen */
    int64_t read_ns;
    field_set read; /* then, after the key */
    bool has_slept; /* between the last two fetches */
};

/* A value that is read at most once in a round. */
struct round_value {
    uint64_t value;
    uint64_t round;
};

/* Of a group. All zeros, as when its memory directory has gone, knows nothing. */
struct v1_limit {
    struct round_value own;
    uint64_t overflows; /* of the event queue, until that was read */
    bool is_watched;
};

void sleeping_note_write(struct group *group, const char *file);

/* As reading_update_run. */
void sleeping_update_run(struct tracker *tracker, struct run *run, field_set wanted);

#endif
