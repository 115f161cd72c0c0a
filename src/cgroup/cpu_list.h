/* The kernel's list format for a set of CPUs: "0-3,64-67". */
#ifndef CGROUP_CPU_LIST_H
#define CGROUP_CPU_LIST_H

#include "common/text.h"

#include <stdbool.h>
#include <stdint.h>

/* Takes the next range from a list. False at the end of the list, or at a fault in it. */
bool cpu_list_next(const char **cursor, uint32_t *first, uint32_t *last);

/* 0 if the list is malformed or empty. */
uint32_t cpu_list_count(const char *list);
bool cpu_list_has(const char *list, uint32_t cpu);

/* Empty if the host does not say. */
void cpu_list_read_online(const char *root, struct text *list);

#endif
