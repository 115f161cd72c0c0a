#include "jobs/ledger/round.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

int64_t round_patience_ns(const struct record_config *config)
{
    return MAX(10 * SECOND, 2 * MIN(config->sweep_ns, 5 * MINUTE));
}

void round_progress(const struct round *round)
{
    alarm((unsigned)(round_patience_ns(round->config) / SECOND));
}

void round_fail(struct round *round, char *fault)
{
    if (round->fault == NULL)
        round->fault = fault;
    else
        free(fault);
}

bool round_check(struct round *round, int64_t status, const char *verb, const struct shelf *shelf,
                 const char *path)
{
    round_progress(round);
    if (status < 0)
        round_fail(round, alloc_format("cannot %s %s%s%s: %s", verb, shelf->root,
                                       path[0] != '\0' ? "/" : "", path, strerror((int)-status)));
    return status >= 0;
}

bool round_has_outlived(const struct round *round, int64_t end_ns, int64_t keep_ns)
{
    return keep_ns != KEEP_FOR_EVER && (keep_ns == 0 || round->now_ns - end_ns >= keep_ns);
}
