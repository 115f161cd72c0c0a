/* Allocation that cannot fail: without memory the process aborts, and pmcd starts it again. */
#ifndef COMMON_ALLOC_H
#define COMMON_ALLOC_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

void *alloc_checked(void *allocation) __attribute__((returns_nonnull));
void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resized(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *alloc_string(const char *text) __attribute__((returns_nonnull));
char *alloc_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Returns the array with room for at least `needed` items. */
void *alloc_room(void *array, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

#endif
