/*
 * An ordered set of pointers, on the C library's balanced trees: no choice of names can make it
 * slow. The empty set is a null root. A key is an item with just the compared members filled in.
 */
#ifndef COMMON_INDEX_H
#define COMMON_INDEX_H

#include "common/alloc.h"

#include <search.h>

#define INDEX_ORDER(left, right) (((left) > (right)) - ((left) < (right)))

typedef int (*index_compare)(const void *left, const void *right);

static inline void *index_find(void *const *root, const void *key, index_compare compare)
{
    void **found = tfind(key, root, compare);
    return found != NULL ? *found : NULL;
}

static inline void index_add(void **root, const void *item, index_compare compare)
{
    alloc_checked(tsearch(item, root, compare));
}

static inline void index_remove(void **root, const void *key, index_compare compare)
{
    tdelete(key, root, compare);
}

#endif
