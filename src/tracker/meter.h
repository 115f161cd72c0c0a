/* Books the sensors' samples to the jobs. Only between requests, so that every fetch adds up. */
#ifndef TRACKER_METER_H
#define TRACKER_METER_H

#include "tracker/cards.h"

/* All zeros has booked nothing. */
struct meter {
    struct node_power node; /* the sample that was booked last */
    struct node_power next; /* if later than that, it waits for the GPUs' samples */
    struct advance advance;
    struct card *cards; /* in the order of the readings */
    size_t card_count;
    struct tenants tenants;
};

/* Call it after tracker_run. True if it did any work, after which call both again. */
bool meter_run(struct meter *meter, struct tracker *tracker, bool readings_changed);

/* After tracker_free. */
void meter_free(struct meter *meter);

#endif
