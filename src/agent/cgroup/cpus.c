#include "agent/cgroup/cpus.h"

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

bool topology_find_core(struct topology *topology, uint32_t cpu, uint32_t *core)
{
    if (cpu >= topology->count) {
        topology->first_threads =
            alloc_resized(topology->first_threads, cpu + 1, sizeof *topology->first_threads);
        while (topology->count <= cpu)
            topology->first_threads[topology->count++] = 0;
    }
    if (topology->first_threads[cpu] == 0) {
        struct text threads = {0};
        char *path = alloc_format("%s/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list",
                                  topology->root, cpu);
        file_read(path, ONLINE_BYTES, &threads);
        uint32_t first = 0;
        if (cpu_list_next(&(const char *){text_string(&threads)}, &first, &(uint32_t){0}))
            topology->first_threads[cpu] = first + 1;
        free(path);
        text_free(&threads);
    }
    *core = topology->first_threads[cpu] - 1;
    return topology->first_threads[cpu] != 0;
}

void topology_clear(struct topology *topology)
{
    free(topology->first_threads);
    *topology = (struct topology){.root = topology->root};
}

static size_t position(const struct cpu_times *times, uint32_t cpu)
{
    size_t low = 0;
    size_t high = times->count;
    if (high > 0 && times->items[high - 1].cpu < cpu)
        return high;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (times->items[middle].cpu < cpu)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t cpu_times_get(const struct cpu_times *times, uint32_t cpu)
{
    size_t at = position(times, cpu);
    return at < times->count && times->items[at].cpu == cpu ? times->items[at].ns : 0;
}

uint64_t cpu_times_sum(const struct cpu_times *times)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < times->count; i++)
        sum += times->items[i].ns;
    return sum;
}

void cpu_times_add(struct cpu_times *times, uint32_t cpu, uint64_t ns)
{
    if (ns == 0)
        return;
    size_t at = position(times, cpu);
    if (at < times->count && times->items[at].cpu == cpu) {
        times->items[at].ns += ns;
        return;
    }
    times->items =
        alloc_room(times->items, &times->capacity, times->count + 1, sizeof *times->items);
    memmove(&times->items[at + 1], &times->items[at], (times->count - at) * sizeof *times->items);
    times->items[at] = (struct cpu_time){cpu, ns};
    times->count++;
}

void cpu_times_add_all(struct cpu_times *times, const struct cpu_times *more)
{
    for (size_t i = 0; i < more->count; i++)
        cpu_times_add(times, more->items[i].cpu, more->items[i].ns);
}

void cpu_times_raise(struct cpu_times *times, const struct cpu_times *floor,
                     const struct cpu_times *deduction)
{
    for (size_t i = 0; i < floor->count; i++) {
        uint32_t cpu = floor->items[i].cpu;
        uint64_t reached = cpu_times_get(times, cpu);
        if (deduction != NULL)
            reached += cpu_times_get(deduction, cpu);
        if (floor->items[i].ns > reached)
            cpu_times_add(times, cpu, floor->items[i].ns - reached);
    }
}

void cpu_times_divide(struct cpu_times *times, uint64_t total_ns, const struct cpu_times *shares)
{
    /* Each part is taken from what is left, so the last one absorbs the rounding. */
    uint64_t shares_left = cpu_times_sum(shares);
    for (size_t i = 0; i < shares->count && shares_left > 0; i++) {
        struct cpu_time share = shares->items[i];
        uint64_t part = (uint64_t)((double)total_ns * ((double)share.ns / (double)shares_left));
        if (part > total_ns || share.ns == shares_left)
            part = total_ns;
        cpu_times_add(times, share.cpu, part);
        total_ns -= part;
        shares_left -= share.ns;
    }
}

void cpu_times_format(const struct cpu_times *times, struct text *text)
{
    for (size_t i = 0; i < times->count; i++) {
        if (i > 0)
            text_append(text, ",");
        text_append_number(text, times->items[i].cpu);
        text_append(text, ":");
        text_append_number(text, times->items[i].ns);
    }
}

bool cpu_times_parse(const char *text, struct cpu_times *times)
{
    times->count = 0;
    while (*text != '\0') {
        uint32_t cpu = 0;
        uint64_t ns = 0;
        if (!scan_number32(&text, &cpu) || cpu >= MAX_CPUS || !scan_literal(&text, ":") ||
            !scan_number(&text, &ns) || (*text != '\0' && !scan_literal(&text, ",")))
            return false;
        cpu_times_add(times, cpu, ns);
    }
    return true;
}

void cpu_times_free(struct cpu_times *times)
{
    free(times->items);
    *times = (struct cpu_times){0};
}
