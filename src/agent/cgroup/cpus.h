/* The kernel's list format for a set of CPUs: "0-3,64-67". */
#ifndef AGENT_CGROUP_CPUS_H
#define AGENT_CGROUP_CPUS_H

#include "common/text.h"

#include <stdbool.h>
#include <stdint.h>

/* Takes the next range from a list. False at the end of the list, or where it is malformed. */
bool cpu_list_next(const char **cursor, uint32_t *first, uint32_t *last);

/* 0 if the list is malformed or empty. */
uint32_t cpu_list_count(const char *list);
bool cpu_list_has(const char *list, uint32_t cpu);

/* Empty if the host does not say. */
void cpu_list_read_online(const char *root, struct text *list);

/* Which CPUs are threads of one core. All zeros but `root` has read nothing. */
struct topology {
    const char *root;
    uint32_t *first_threads; /* by CPU, plus one; 0 until it has been read */
    size_t count;
};

/* A core goes by the lowest number of its threads. False if the host does not say. */
bool topology_find_core(struct topology *topology, uint32_t cpu, uint32_t *core);
/* Forgets all, since threads can be taken offline. */
void topology_clear(struct topology *topology);

/* Nanoseconds on each CPU, kept sparse: most jobs use few of a large node's CPUs. */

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
