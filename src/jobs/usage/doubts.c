#include "jobs/usage/doubts.h"

#include "common/alloc.h"

#include <inttypes.h>

static const struct doubt {
    char letter;
    enum trait trait;
    enum warning_kind kind;
    const char *words;
} doubts[] = {
    {'A', TRAIT_ACCOUNT_FROM_ENVIRONMENT, WARNING_ACCOUNT,
     "the account is from the job's environment, which its user can forge"},
    {'E', TRAIT_ENERGY_ESTIMATED, WARNING_ESTIMATE,
     "the energy is an estimate, since the node was shared"},
    {'I', TRAIT_INCOMPLETE, WARNING_INCOMPLETE,
     "a record is incomplete, so the figures may be too low"},
    {'L', TRAIT_ENERGY_LACKING, WARNING_ESTIMATE, "some or all of the energy was not measured"},
    {'N', TRAIT_MISSING_NODES, WARNING_MISSING_NODES, "some of the job's nodes have no record"},
    {'P', TRAIT_ENERGY_OF_PARTS, WARNING_ESTIMATE,
     "the energy is that of parts of the node, such as its processors"},
    {'U', TRAIT_UNMEASURED, WARNING_UNMEASURED,
     "the CPU time or allocation is unknown, and left out of the efficiency"},
    {'W', TRAIT_WHOLE_NODE, WARNING_WHOLE_NODE,
     "the allocation is taken as the whole node, for want of a hook or a CPU set"},
};

static bool applies(const struct doubt *doubt, const struct totals *totals)
{
    /* Where no energy is shown, there is none to doubt. */
    return totals->jobs[doubt->trait] > 0 &&
           (doubt->kind != WARNING_ESTIMATE || totals_know(totals, SUM_ENERGY_UJ));
}

void doubts_append_letters(struct text *text, const struct totals *totals)
{
    for (const struct doubt *doubt = doubts; doubt < doubts + COUNT_OF(doubts); doubt++) {
        if (applies(doubt, totals))
            text_append_bytes(text, &doubt->letter, 1);
    }
}

void doubts_explain(const struct totals *totals, bool with_letters, struct warnings *warnings)
{
    for (const struct doubt *doubt = doubts; doubt < doubts + COUNT_OF(doubts); doubt++) {
        const char letter[] = {doubt->letter, ' ', ' ', '\0'};
        uint32_t count = totals->jobs[doubt->trait];
        if (applies(doubt, totals))
            warnings_add(warnings, doubt->kind, "%s%" PRIu32 " job%s: %s",
                         with_letters ? letter : "", count, count == 1 ? "" : "s", doubt->words);
    }
}
