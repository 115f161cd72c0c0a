/* How measured energy is divided between jobs. Pure arithmetic; docs/energy.md gives the rule. */
#ifndef TRACKER_DIVISION_H
#define TRACKER_DIVISION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    int64_t from_ns;
    int64_t until_ns;
};

/* 0 if they do not meet. */
int64_t span_overlap(struct span left, struct span right);

/* `amount` times `part` over `whole`, rounded down: never more than `amount`. */
uint64_t division_scale(uint64_t amount, double part, double whole);

/* One job's interest in a node, or in a GPU. */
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

/* GPU energy that has been booked, and that a whole-node source will report again. */
struct gpu_deduction {
    uint64_t fresh_uj;   /* since that source's last sample */
    uint64_t carried_uj; /* left from before, when it reported less than the GPUs had */
    int64_t carried_for_ns;
};

/* What remains of the source's `energy_uj`, which covers `measured_ns` of `elapsed_ns`. */
uint64_t division_deduct(struct gpu_deduction *gpu_deduction, uint64_t energy_uj,
                         int64_t measured_ns, int64_t elapsed_ns);

#endif
