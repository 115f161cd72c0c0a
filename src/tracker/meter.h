/* Books the sensors' samples to the jobs. Only between requests, so that every fetch adds up. */
#ifndef TRACKER_METER_H
#define TRACKER_METER_H

#include "tracker/cards.h"

/* All zeros has booked nothing. */
struct energy_attribution {
    struct node_power node; /* the sample that was booked last */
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
