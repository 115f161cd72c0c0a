/*
 * A fast reader for lines in the recorder's own form: one flat JSON object in ASCII, compact and
 * with no escapes, whose numbers are digits alone, and whose only array is that of the programs.
 * Any other line, sound or damaged, is for jansson to judge. jansson alone is some twenty times
 * slower.
 */
#ifndef JOBS_LEDGER_SCANNER_H
#define JOBS_LEDGER_SCANNER_H

#include <stddef.h>
#include <stdint.h>

/* How many bytes after a line's newline must be readable. */
enum { SCANNER_PADDING = 32 };

enum value_kind {
    VALUE_NULL,
    VALUE_STRING,
    VALUE_NUMBER,
    VALUE_TRUE,
    VALUE_FALSE,
    VALUE_PROGRAMS,
    VALUE_NESTED
};

struct value {
    const char *text; /* of a string, without quotes; of a number; of programs, as a run has them */
    uint32_t length;
    enum value_kind kind;
};

/* For members with these names, which must outlive it; null names none. */
struct scanner *scanner_new(const char *const *names, size_t count);
void scanner_free(struct scanner *scanner);

/*
 * Gives a value for each name, VALUE_NULL if it is absent. The line must end with a newline.
 * Values last until the next call. Returns the next line, or null if this one is not so simple.
 */
const char *scanner_read(struct scanner *scanner, const char *line, struct value *values);

#endif
