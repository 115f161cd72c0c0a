#include "cgroup/cpu_list.h"

#include "cgroup/cpu_times.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"

#include <stdlib.h>

enum { ONLINE_BYTES = 65536 };

bool cpu_list_next(const char **cursor, uint32_t *first, uint32_t *last)
{
    const char *at = *cursor;
    if (!scan_number32(&at, first))
        return false;
    *last = *first;
    if (scan_literal(&at, "-") && !scan_number32(&at, last))
        return false;
    if (*last < *first || *last >= MAX_CPUS)
        return false;
    if (!scan_at_line_end(at) && (!scan_literal(&at, ",") || scan_at_line_end(at)))
        return false;
    *cursor = at;
    return true;
}

uint32_t cpu_list_count(const char *list)
{
    uint32_t count = 0;
    uint32_t lowest_allowed = 0;
    for (uint32_t first = 0, last = 0; cpu_list_next(&list, &first, &last);) {
        if (first < lowest_allowed)
            return 0;
        count += last - first + 1;
        lowest_allowed = last + 1;
    }
    return scan_at_line_end(list) ? count : 0;
}

bool cpu_list_has(const char *list, uint32_t cpu)
{
    for (uint32_t first = 0, last = 0; cpu_list_next(&list, &first, &last);) {
        if (cpu >= first && cpu <= last)
            return true;
    }
    return false;
}

void cpu_list_read_online(const char *root, struct text *list)
{
    char *path = alloc_format("%s/sys/devices/system/cpu/online", root);
    file_read(path, ONLINE_BYTES, list);
    free(path);
}
