/* Counts of what the agent did, missed and refused, exported as linux_cgroups.agent. */
#ifndef COMMON_TALLY_H
#define COMMON_TALLY_H

#include <stdint.h>

enum tally {
    TALLY_FETCHES,
    TALLY_FETCH_NS,
    TALLY_FILE_READS,
    TALLY_EVENTS,
    TALLY_OVERFLOWS,
    TALLY_RESCANS,
    TALLY_READ_ERRORS,
    TALLY_PARSE_ERRORS,
    TALLY_CONFIG_ERRORS,
    TALLY_ID_ERRORS,
    TALLY_PERCPU_ERRORS,
    TALLY_GPUS_UNALLOCATED,
    TALLY_ENDED_READ,
    TALLY_ENDED_RECOVERED,
    TALLY_ENDED_MISSED,
    TALLY_LIMIT_DEPTH,
    TALLY_LIMIT_CGROUPS,
    TALLY_LIMIT_WATCHES,
    TALLY_LIMIT_EVENTS,
    TALLY_LIMIT_DESCRIPTORS,
    TALLY_LIMIT_DESCENDANTS,
    TALLY_LIMIT_LINGERING,
    TALLY_LIMIT_FETCH_TIME,
    TALLY_COUNT
};

/* For the main thread only. Returns the new count. */
uint64_t tally_add(enum tally tally, uint64_t amount);
uint64_t tally_get(enum tally tally);

#endif
