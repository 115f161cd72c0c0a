/* Messages to standard error, which is the agent's log. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

#include <stdint.h>

/* Control bytes are escaped, and a flood is cut short, since users choose the names logged. */
void log_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What -D appl0, appl1 and appl2 turn on. Each level includes those before it. */
enum trace_level { TRACE_OFF, TRACE_JOBS, TRACE_EVENTS, TRACE_READS };

extern enum trace_level trace_level;

/* A trace is escaped like any message, but has no limit on its rate. Off, it costs nothing. */
#define TRACE(level, ...) (trace_level >= (level) ? log_unlimited(__VA_ARGS__) : (void)0)
void log_unlimited(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Counts of what the agent did, missed and refused, exported as linux_cgroups.agent. */

enum stats_counter {
    STATS_FETCHES,
    STATS_FETCH_NS,
    STATS_FILE_READS,
    STATS_EVENTS,
    STATS_OVERFLOWS,
    STATS_RESCANS,
    STATS_READ_ERRORS,
    STATS_PARSE_ERRORS,
    STATS_CONFIG_ERRORS,
    STATS_ID_ERRORS,
    STATS_PERCPU_ERRORS,
    STATS_GPUS_UNALLOCATED,
    STATS_LAYOUT_ERRORS,
    STATS_ENDED_READ,
    STATS_ENDED_RECOVERED,
    STATS_ENDED_MISSED,
    STATS_LIMIT_DEPTH,
    STATS_LIMIT_CGROUPS,
    STATS_LIMIT_WATCHES,
    STATS_LIMIT_EVENTS,
    STATS_LIMIT_DESCRIPTORS,
    STATS_LIMIT_DESCENDANTS,
    STATS_LIMIT_LINGERING,
    STATS_LIMIT_PERCPU,
    STATS_LIMIT_FETCH_TIME,
    STATS_LIMIT_FETCH_TIME_RUNS,
    STATS_COUNT
};

/* For the main thread only. Returns the new count. */
uint64_t stats_add(enum stats_counter stat_id, uint64_t amount);
uint64_t stats_get(enum stats_counter stat_id);

#endif
