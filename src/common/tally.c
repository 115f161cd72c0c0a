#include "common/tally.h"

static uint64_t counts[TALLY_COUNT];

uint64_t tally_add(enum tally tally, uint64_t amount)
{
    return counts[tally] += amount;
}

uint64_t tally_get(enum tally tally)
{
    return counts[tally];
}
