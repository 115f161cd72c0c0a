/* Nanoseconds on each CPU, kept sparse: most jobs use few of a large node's CPUs. */
#ifndef CGROUP_CPU_TIMES_H
#define CGROUP_CPU_TIMES_H

#include "common/text.h"

#include <stdbool.h>

enum { MAX_CPUS = 16384 };

struct cpu_time {
    uint32_t cpu;
    uint64_t ns;
};

/* Ascending by CPU, with no zeros. All zeros is the empty list. */
struct cpu_times {
    struct cpu_time *items;
    size_t count;
    size_t capacity;
};

uint64_t cpu_times_get(const struct cpu_times *times, uint32_t cpu);
uint64_t cpu_times_sum(const struct cpu_times *times);
void cpu_times_add(struct cpu_times *times, uint32_t cpu, uint64_t ns);
void cpu_times_add_all(struct cpu_times *times, const struct cpu_times *more);

/* Lifts each CPU to its time in `floor` less that in `deduction`, which may be null. */
void cpu_times_raise(struct cpu_times *times, const struct cpu_times *floor,
                     const struct cpu_times *deduction);

/* Adds exactly `total_ns`, in the proportions of `shares`, which may be `times` but not empty. */
void cpu_times_divide(struct cpu_times *times, uint64_t total_ns, const struct cpu_times *shares);

/* "0:706770162,3:1200" */
void cpu_times_format(const struct cpu_times *times, struct text *text);
bool cpu_times_parse(const char *text, struct cpu_times *times);
void cpu_times_free(struct cpu_times *times);

#endif
