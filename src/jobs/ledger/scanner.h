/*
 * A fast reader for lines in the recorder's own form: one flat JSON object in ASCII, compact and
 * with no escapes, whose numbers are digits alone. Any other line, sound or damaged, is for jansson
 * to judge. jansson alone is some twenty times slower: docs/usage.md has the figures.
 */
#ifndef JOBS_LEDGER_SCANNER_H
#define JOBS_LEDGER_SCANNER_H

#include <stddef.h>
#include <stdint.h>

/* How many bytes after a line's newline must be readable. */
enum { SCANNER_PADDING = 32 };

enum value_kind { VALUE_NULL, VALUE_STRING, VALUE_NUMBER, VALUE_TRUE, VALUE_FALSE, VALUE_NESTED };

struct value {
    const char *text; /* of a string, without quotes, or of a number */
    uint32_t length;
    enum value_kind kind;
};

/* For members with these names, which must outlive it; null names none. The caller frees it. */
struct scanner *scanner_new(const char *const *names, size_t count);

/*
 * Gives a value for each name, VALUE_NULL if it is absent. The line must end with a newline.
 * Returns the next line, or null if this one is not so simple.
 */
const char *scanner_read(struct scanner *scanner, const char *line, struct value *values);

#endif
