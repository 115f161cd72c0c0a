/* One line on standard error, if that is a terminal, which is wiped at the end. */
#ifndef JOBS_USAGE_PROGRESS_H
#define JOBS_USAGE_PROGRESS_H

#include <stddef.h>
#include <stdint.h>

/* All zeros at first. */
struct progress {
    int64_t due_ns;
    int width;
};

void progress_show(struct progress *progress, size_t days_read, size_t day_count);
void progress_wipe(struct progress *progress);

#endif
