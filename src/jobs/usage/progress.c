#include "jobs/usage/progress.h"

#include "common/clock.h"

#include <stdio.h>
#include <unistd.h>

void progress_show(struct progress *progress, size_t days_read, size_t day_count)
{
    int64_t now_ns = clock_monotonic();
    /* Not from the background, either, where it would write over the prompt. */
    if (now_ns < progress->due_ns || !isatty(STDERR_FILENO) ||
        (tcgetpgrp(STDERR_FILENO) > 0 && tcgetpgrp(STDERR_FILENO) != getpgrp()))
        return;
    progress->due_ns = now_ns + 100 * MILLISECOND;
    progress->width = fprintf(stderr, "\rReading the ledger: %zu of %zu days (%zu%%)", days_read,
                              day_count, 100 * days_read / day_count);
    /* libpcp makes it line-buffered. */
    fflush(stderr);
}

void progress_wipe(struct progress *progress)
{
    if (progress->width > 0)
        fprintf(stderr, "\r%*s\r", progress->width - 1, "");
    fflush(stderr);
}
