/* What a value is measured in. */
#ifndef JOBS_MODEL_UNITS_H
#define JOBS_MODEL_UNITS_H

enum unit {
    UNIT_TEXT,
    UNIT_PER_CPU, /* text: "0:706770162,3:1200", in ns */
    UNIT_TIME,    /* ns since 1970 */
    UNIT_FLAG,    /* 1 or 0 */
    UNIT_ID,      /* a number that fits in 32 bits: a uid, an attempt, a number of CPUs */
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_MICROJOULES,
};

#endif
