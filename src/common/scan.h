/* Reading text through a cursor, which moves only on success. */
#ifndef COMMON_SCAN_H
#define COMMON_SCAN_H

#include "common/clock.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Decimal digits only: no sign, no space, no overflow. */
static inline bool scan_number(const char **cursor, uint64_t *number)
{
    const char *at = *cursor;
    uint64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(value, 10U, &value) ||
            __builtin_add_overflow(value, (uint64_t)(*at - '0'), &value))
            return false;
    }
    if (at == *cursor)
        return false;
    *cursor = at;
    *number = value;
    return true;
}

static inline bool scan_number32(const char **cursor, uint32_t *number)
{
    const char *at = *cursor;
    uint64_t value = 0;
    if (!scan_number(&at, &value) || value > UINT32_MAX)
        return false;
    *cursor = at;
    *number = (uint32_t)value;
    return true;
}

/* In nanoseconds, and small enough that two can be added. */
static inline bool scan_time(const char **cursor, int64_t *time_ns)
{
    const char *at = *cursor;
    uint64_t value = 0;
    if (!scan_number(&at, &value) || value > INT64_MAX / 2)
        return false;
    *cursor = at;
    *time_ns = (int64_t)value;
    return true;
}

static inline bool scan_literal(const char **cursor, const char *literal)
{
    size_t length = strlen(literal);
    if (strncmp(*cursor, literal, length) != 0)
        return false;
    *cursor += length;
    return true;
}

/* The next of "FROM-UNTIL,FROM-UNTIL", as in the metric agent.outages. */
static inline bool scan_period(const char **cursor, struct period *period)
{
    const char *at = *cursor;
    if (!scan_time(&at, &period->since_ns) || !scan_literal(&at, "-") ||
        !scan_time(&at, &period->until_ns))
        return false;
    scan_literal(&at, ",");
    *cursor = at;
    return true;
}

/* systemd's \xNN, as in unit names. */
static inline bool scan_systemd_escape(const char **cursor, char *byte)
{
    static const char digits[] = "0123456789abcdef";
    const char *at = *cursor;
    if (!scan_literal(&at, "\\x") || strspn(at, digits) < 2)
        return false;
    *byte = (char)((strchr(digits, at[0]) - digits) * 16 + (strchr(digits, at[1]) - digits));
    *cursor = at + 2;
    return true;
}

static inline void scan_spaces(const char **cursor)
{
    while (**cursor == ' ' || **cursor == '\t')
        (*cursor)++;
}

static inline bool scan_at_line_end(const char *cursor)
{
    scan_spaces(&cursor);
    return *cursor == '\n' || *cursor == '\0';
}

static inline const char *scan_next_line(const char *cursor)
{
    cursor = strchrnul(cursor, '\n');
    return *cursor == '\n' ? cursor + 1 : cursor;
}

static inline bool scan_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    return length >= strlen(suffix) && strcmp(string + length - strlen(suffix), suffix) == 0;
}

#endif
