#include "common/tally.h"

static uint64_t counts[STATS_COUNT];

uint64_t stats_add(enum stats_counter stat_id, uint64_t amount)
{
    return counts[stat_id] += amount;
}

uint64_t stats_get(enum stats_counter stat_id)
{
    return counts[stat_id];
}
