/* Lengths of time as people type them. */
#ifndef COMMON_INTERVAL_H
#define COMMON_INTERVAL_H

#include <stdbool.h>
#include <stdint.h>

/* Seconds, or PCP's interval syntax: "90", "1.5min", "1 hour 30m". */
bool interval_parse(const char *text, int64_t *length_ns);

#endif
