/* What every benchmark program needs: a way to give up, and medians. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"

#include <err.h>
#include <stdlib.h>

/* These programs make cgroups and processes that only the rig's end takes away. */
static inline void require_rig(void)
{
    if (getenv("QA_RIG") == NULL)
        errx(EXIT_FAILURE, "for the rig alone: see qa/bench/run");
}

static inline size_t parse_count(const char *word)
{
    char *end = NULL;
    unsigned long count = strtoul(word, &end, 10);
    if (word[0] < '0' || word[0] > '9' || *end != '\0')
        errx(EXIT_FAILURE, "not a count: %s", word);
    return count;
}

static inline int compare_times(const void *left, const void *right)
{
    return INDEX_ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/* Sorts the times. */
static inline double median_ms(int64_t *times_ns, size_t count)
{
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    int64_t middle_two_ns = times_ns[(count - 1) / 2] + times_ns[count / 2];
    return (double)middle_two_ns / 2 / MILLISECOND;
}

#endif
