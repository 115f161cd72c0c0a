/* What a reader of the totals should know. */
#ifndef JOBS_LEDGER_WARNINGS_H
#define JOBS_LEDGER_WARNINGS_H

#include <stdbool.h>
#include <stddef.h>

enum warning_kind {
    /* Records may be missing. */
    WARNING_UNREADABLE,
    WARNING_DAMAGED,
    WARNING_UNDELIVERED,
    WARNING_STOPPED,
    WARNING_GAP,
    WARNING_DROPPED,
    WARNING_RUNNING,
    WARNING_UNCONFIRMED,
    WARNING_UNIMPORTED,
    WARNING_PRIVATE,
    /* Records that were counted are in doubt. */
    WARNING_INCOMPLETE,
    WARNING_UNMEASURED,
    WARNING_MISSING_NODES,
    WARNING_WHOLE_NODE,
    WARNING_BILLED_BY_NODES,
    WARNING_ACCOUNT,
    WARNING_ESTIMATE,
    WARNING_KIND_COUNT
};

struct warning {
    enum warning_kind kind;
    char *text;
};

/* All zeros is none. Of each kind only the first thousand are kept; the rest are counted. */
struct warnings {
    struct warning *items;
    size_t count;
    size_t capacity;
    size_t counts[WARNING_KIND_COUNT];
};

void warnings_add(struct warnings *warnings, enum warning_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void warnings_add_all(struct warnings *warnings, const struct warnings *more);
/* Puts them in order, and says how many were not kept. */
void warnings_finish(struct warnings *warnings);
void warnings_free(struct warnings *warnings);

const char *warning_kind_name(enum warning_kind kind);
/* Finishes them, prints them as messages and frees them. False if a file could not be read. */
bool warnings_print(struct warnings *warnings);

#endif
