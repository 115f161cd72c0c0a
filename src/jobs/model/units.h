/* What values are measured in, and how people are shown them. */
#ifndef JOBS_MODEL_UNITS_H
#define JOBS_MODEL_UNITS_H

#include "common/text.h"

#define WATTS_PER_UJ_PER_NS 1000.0
#define MICROJOULES_PER_KWH 3.6e12

enum unit {
    UNIT_TEXT,
    UNIT_PER_CPU,  /* text: "0:706770162,3:1200", in ns */
    UNIT_PROGRAMS, /* text, as in common/programs.h */
    UNIT_TIME,     /* ns since 1970 */
    UNIT_FLAG,     /* 1 or 0 */
    UNIT_ID,       /* a number that fits in 32 bits: a uid, an attempt, a number of CPUs */
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_MICROJOULES,
    UNIT_SECONDS,
    /* No field has these: they are worked out, as real numbers. */
    UNIT_WATTS,
    UNIT_SHARE, /* 1 is all */
    UNIT_REAL,  /* its column's heading names the unit */
};

/* Only spaces differ between them, and in a table there are no commas between thousands. */
enum spacing {
    SPACING_PROSE, /* 1.5 GiB */
    SPACING_PAGE,  /* the same, with spaces that do not break */
    SPACING_TABLE, /* 1.5GiB, so that a row can be split at spaces */
};

/*
 * Three significant digits, or all the whole ones, and a unit that suits the size: 2 B, 1.5 GiB,
 * 1.5 J, 12.3 kWh, 200 ms, 5 min 7 s. A count has no unit. Not a number, or below 0, is "-".
 */
void units_append(struct text *text, enum unit unit, double value, enum spacing spacing);

#endif
