/* Finds pmlogger's archives, as -a names them: one, a folder, or a list with commas. */
#ifndef JOBS_RECORD_LOGS_H
#define JOBS_RECORD_LOGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct log {
    char *path;
    char *host;
    int64_t start_ns;
};

struct logs {
    struct log *items; /* by host, then by time */
    size_t count;
};

/* False, after a message, if any cannot be opened. The others are still listed. */
bool logs_find(struct logs *logs, const char *names);
void logs_free(struct logs *logs);

/* Returns a context, or a negative number after a message. */
int logs_open(const char *path);

#endif
