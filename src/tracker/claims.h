/* Which card a scheduler's number means, and whose a card is when jobs vie for it. No I/O. */
#ifndef TRACKER_CLAIMS_H
#define TRACKER_CLAIMS_H

#include "tracker/energy.h"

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

/* Of the claim at `position`. The claims are in the order of their jobs' births. */
enum gpu_ownership gpu_claim_ownership(const struct gpu_claim *claims, size_t count,
                                       size_t position, bool is_split);

/* How many of the card's MIG slices the list names; for a whole card, 1 or 0. */
uint32_t gpu_slices_listed(const char *list, const struct readings *readings, size_t position,
                           enum gpu_ids numbering);

#endif
