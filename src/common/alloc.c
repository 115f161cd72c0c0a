#include "common/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *alloc_checked(void *allocation)
{
    if (allocation == NULL) {
        fputs("linux_cgroups: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return alloc_checked(calloc(count > 0 ? count : 1, size));
}

void *alloc_resized(void *old, size_t count, size_t size)
{
    return alloc_checked(reallocarray(old, count > 0 ? count : 1, size));
}

char *alloc_string(const char *text)
{
    return alloc_checked(strdup(text));
}

char *alloc_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return alloc_checked(length < 0 ? NULL : text);
}

void *alloc_room(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (array != NULL && needed <= *capacity)
        return array;
    *capacity = needed > *capacity * 2 ? needed : *capacity * 2;
    return alloc_resized(array, *capacity, size);
}
