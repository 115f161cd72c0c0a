/* How measured energy is divided between jobs. Pure arithmetic; docs/reference/energy.md gives the
 * rule. */
#ifndef AGENT_ENERGY_ENERGY_H
#define AGENT_ENERGY_ENERGY_H

#include "agent/tracker/job_energy.h"
#include "agent/tracker/run.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `amount` times `part` over `whole`, rounded down: never more than `amount`. */
uint64_t division_scale(uint64_t amount, double part, double whole);

/* One job's share of a node, or of a GPU. */
struct energy_share {
    struct span life;
    uint32_t slots;   /* CPUs, or MIG slices */
    uint64_t busy_ns; /* CPU time that it used in the interval */
    bool is_estimate; /* is set, and never cleared, unless it had all the units to itself */
    uint64_t share_uj;
};

/* Sets each share, and returns the rest: that of the units which no job had. */
uint64_t division_apportion(uint64_t energy_uj, struct span interval, uint32_t slots,
                            struct energy_share *shares, size_t count);

/* GPU energy that has been attributed, and that a whole-node source will report again. */
struct gpu_deduction {
    uint64_t fresh_uj;   /* since that source's last sample */
    uint64_t carried_uj; /* left from before, when it reported less than the GPUs had */
    int64_t carried_for_ns;
};

/* What remains of the source's `energy_uj`, which covers `measured_ns` of `elapsed_ns`. */
uint64_t division_deduct(struct gpu_deduction *gpu_deduction, uint64_t energy_uj,
                         int64_t measured_ns, int64_t elapsed_ns);

/* Which GPU a scheduler's number means, and whose it is when several jobs claim it. No I/O. */

/* What is known of one job and one card. */
struct gpu_evidence {
    bool has_hook_list; /* which may be empty */
    bool has_list;      /* that, or one from its environment */
    bool is_listed;
    bool is_using; /* a process of its own is on the card now */
    bool was_using;
    bool is_empty; /* the job has no process at all */
};

enum gpu_rank {
    RANK_NONE,
    RANK_FORMER,      /* it had the card, and seems to have left it */
    RANK_ENVIRONMENT, /* by its environment alone */
    RANK_CONFIRMED,   /* by earlier use */
    RANK_CERTAIN,     /* by the hook, or by use now */
};

struct gpu_claim {
    struct span life; /* its job's */
    enum gpu_rank rank;
};

enum gpu_rank gpu_claim_rank(struct gpu_evidence evidence);

/* Of the claim at `position`. The claims are in the order in which their jobs started. */
enum gpu_ownership gpu_claim_ownership(const struct gpu_claim *claims, size_t count,
                                       size_t position, bool is_split);

/* How many of the card's MIG slices the list names; for a whole card, 1 or 0. */
uint32_t gpu_slices_listed(const char *list, const struct readings *readings, size_t position,
                           enum gpu_ids numbering);

/* The job of each process that is on a GPU. */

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

/* Only once the tracker's workers have been freed. */
void gpu_pids_free(struct gpu_pids *gpu_pids);

/* Attributes each sample of a GPU to the jobs that had it. */

/* What has been attributed of one GPU. All zeros is nothing. */
struct gpu_attributed {
    int64_t sampled_ns;
    int64_t measured_ns;
    int64_t counters[GPU_COUNTER_COUNT];
};

/* Attributes the growth since `last`, of the GPU at `position`. Returns the energy in that. */
uint64_t gpu_attribute(struct tracker *tracker, const struct gpu_pids *gpu_pids,
                       struct gpu_attributed *last, size_t position, int64_t max_age_ns);

/* What a job had of the node in an interval that sensors have measured. */

/*
 * Whether the job was there, and neither stale nor suspended. It may read the job's files, though
 * not if it did so within `max_age_ns`.
 */
bool activity_in_interval(struct tracker *tracker, struct run *job, struct span interval,
                          int64_t max_age_ns);

/*
 * Attributes the sensors' samples to the jobs. Only between requests, so that every fetch adds up.
 */

/* All zeros has attributed nothing. */
struct energy_attribution {
    struct node_power node; /* the sample that was attributed last */
    struct node_power next; /* if later than that, it waits for the GPUs' samples */
    struct gpu_deduction gpu_deduction;
    struct gpu_attributed *gpus; /* in the order of the readings */
    size_t gpu_count;
    struct gpu_pids gpu_pids;
};

/* Call it after tracker_dispatch. True if it did any work, after which call both again. */
bool energy_attribute(struct energy_attribution *attribution, struct tracker *tracker,
                      bool readings_changed);

/* After tracker_free. */
void energy_attribution_free(struct energy_attribution *attribution);

#endif
