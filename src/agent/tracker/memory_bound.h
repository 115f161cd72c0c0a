/*
 * What a run's memory can have been between two samples, and so what limit would have been enough
 * for a job. docs/reference/advice.md gives the reasoning. Sizes are in bytes.
 */
#ifndef AGENT_TRACKER_MEMORY_BOUND_H
#define AGENT_TRACKER_MEMORY_BOUND_H

#include "agent/cgroup/sample.h"
#include "agent/procfs/node.h"

/* The kernel lets memory.stat trail the usage by this much. */
#define STAT_LAG_NS (2 * SECOND)

struct run;

/* All zeros is a cgroup that has just been made. */
struct memory_point {
    int64_t time_ns;
    uint64_t peak;  /* the kernel's high-water mark, or UNLIMITED if it keeps none */
    uint64_t limit; /* the hard one */
    uint64_t needed;
    uint64_t droppable; /* page cache, and the kernel's caches where it tells them apart */
    uint64_t held;      /* the rest of the charge */
    uint64_t swap;
    uint64_t working_set;
    uint64_t faults;
    uint64_t huge_faults;
    uint64_t evictions; /* pages reclaimed on v2; folios uncharged on v1 */
    uint64_t kills;
};

struct memory_rise {
    int64_t from_ns;
    int64_t to_ns;
    uint64_t from;
    uint64_t to;
};

/* The most that can have been in use in some time, the working set included. */
struct memory_estimate {
    uint64_t by_peak;   /* by the high-water mark alone */
    uint64_t by_faults; /* lower, but it leaves out what was written to tmpfs and deleted */
};

struct memory_bound {
    struct memory_point last;
    int64_t lagging_since_ns; /* 0 unless the latest sample was passed over */
    uint64_t limit_at_peak;
    uint64_t needed_peak;         /* when that was set */
    struct memory_rise rise;      /* the one that is under way */
    struct memory_rise peak_rise; /* the last that ended at a new peak */

    /* Of a job. */
    uint64_t sufficient;
    uint64_t working_set_peak;
    uint64_t swap_peak;
    uint64_t held_peak;
    struct memory_estimate since_writes; /* since its I/O counters were last read */
    uint64_t unstored;                   /* written by then, to anything but storage */
    int64_t unstored_ns;
    uint64_t process_mapped;
    uint64_t faults_at_mapped;
    int64_t mapped_ns;
    int64_t interval_ns;        /* in which the bound would gain little slack; 0 for any */
    int64_t writes_interval_ns; /* likewise, for reading its I/O counters */
    int64_t first_kill_ns;
    bool is_unbounded;
};

/* What memory_bound_update wants in its sample. */
field_set memory_bound_fields(const struct run *run);
/* Whether the parts in memory.stat are out of date, by the usage. */
bool memory_bound_stat_lags(const struct node_counters *node, const struct run *run,
                            const struct sample *sample);
/* Call it once the sample is in the run's figures. It may raise the needed peak. */
void memory_bound_update(struct node_counters *node, struct run *run, const struct sample *sample);
/* After its figures were restored from the journal. */
void memory_bound_resume(struct run *job);

/* UNLIMITED if nothing is known. */
uint64_t memory_bound_sufficient(const struct run *job);

/* When the job should next be read, to keep its bound tight; or INT64_MAX. */
int64_t memory_bound_due_ns(const struct run *job);
bool memory_bound_wants_writes(const struct run *job);

/* For a job whose I/O counters were just read: first a memory read, if this says so. */
bool memory_bound_awaits_read(const struct run *job);
void memory_bound_add_writes(struct run *job);

/* Whether its processes may have mapped more since they were last asked. */
bool memory_bound_wants_mapped(struct run *job);
void memory_bound_set_mapped(struct run *job, uint64_t bytes);

void memory_bound_note_kill(struct run *job);
/* Null unless its job has had an OOM kill, and the run was growing then. */
const struct memory_rise *memory_bound_rise_at_kill(const struct run *run);

#endif
