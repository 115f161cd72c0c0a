/* Lists of hosts as Slurm writes them: "node[001-100,107],rack[1-2]n[1-8]". */
#ifndef COMMON_HOSTLIST_H
#define COMMON_HOSTLIST_H

#include <stdbool.h>
#include <stddef.h>

/* Returns whether to go on. */
typedef bool (*hostlist_visit)(const char *name, void *context);

/* Visits the hosts in order. Returns null, or what is wrong with the list: "has a [ without...". */
const char *hostlist_walk(const char *list, hostlist_visit visit, void *context);

/* Where the host stands in the list, from 0. False if it is not in it, or the list is malformed. */
bool hostlist_position(const char *list, const char *host, size_t *position);
/* False if the list is malformed or empty. */
bool hostlist_count(const char *list, size_t *count);

#endif
